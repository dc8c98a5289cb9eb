// What one test plays on: its plugins, its stubs beneath them, and the `$` of each side.

import {randomUUID} from 'node:crypto';
import {setImmediate as nextTurn} from 'node:timers/promises';

import {createNouns, serveMethod} from './nouns.mjs';
import {covers} from './matching.mjs';
import {answerOf, copied, descend, streamOf, TIERS} from './test-chain.mjs';
import {eventsOfCalls, isCall, isStream, newCallId, RESULTS_OF_CALLS} from './test-events.mjs';
import {compileWasm} from './wasm.mjs';

const NOTICES = /^ui\.(log|toast|status|notice|invalidate)$/;
const ENGINE = {origin: Object.freeze({plugin: 'engine', tier: 'core'}), callers: []};

/**
 * @typedef {import('./test-chain.mjs').Hook} Hook
 * @typedef {import('./test-chain.mjs').Owner} Owner
 * @typedef {Owner & {register: (on: unknown) => unknown}} Plugin
 * @typedef {object} Cause Who raises an event.
 * @property {{plugin: string, tier: string}} origin
 * @property {Hook[]} callers The hooks that led to it, which are not asked again.
 * @property {AbortSignal} [signal]
 */

/** @type {(member: (name: string) => unknown) => any} */
const anyMembers = (member) =>
  new Proxy(
    {},
    {get: (_, name) => (typeof name === 'string' && name !== 'then' ? member(name) : undefined)},
  );

/** @type {(call: (name: string, args: any[]) => unknown, plugin?: object) => any} */
const anyCalls = (call, plugin) =>
  anyMembers((noun) =>
    noun === 'plugin' && plugin
      ? plugin
      : anyMembers(
          (verb) =>
            (/** @type {any[]} */ ...args) =>
              call(`${noun}.${verb}`, args),
        ),
  );

const refusedCall = (text = 'the call was refused') => ({
  ref: 1,
  result: `Error: ${text}`,
  text,
  isError: true,
});

export class Stage {
  /** @type {string | undefined} Why the test says nothing here, whatever becomes of it. */
  skipped;
  /** @type {{where: string, error: unknown, failsTheTest: boolean}[]} */
  failedHooks = [];
  /** @type {Hook[]} */
  #hooks = [];
  /** @type {Hook[]} */
  #stubs = [];
  /** @type {Map<string, {value?: unknown, version: number}>} */
  #state = new Map();
  /** @type {import('./nouns.mjs').Methods} Those of the nouns that the plugins add. */
  #methods = new Map();
  /** @type {Promise<void> | undefined} */
  #loading;
  #isOver = false;
  #plugins;
  #classicFields;

  /**
   * @param {Plugin[]} plugins
   * @param {string} root
   */
  constructor(plugins, root) {
    this.#plugins = plugins.toSorted(
      (left, right) => TIERS.indexOf(left.tier) - TIERS.indexOf(right.tier),
    );
    this.#classicFields = {session_id: randomUUID(), transcript_path: '', cwd: root};
    const addStub = this.#registrar(
      {name: 'test', root, tier: 'builtin', isTest: true},
      this.#stubs,
    );
    /** @type {typeof addStub} The test's `on`. */
    this.on = (pattern, ...rest) => {
      if (this.#loading)
        throw new TypeError(`on("${pattern}") must come before the first call on $`);
      const isSame = (/** @type {Hook} */ stub) => stub.pattern === pattern && !stub.matcher;
      if (rest.length === 1 && this.#stubs.some(isSame))
        throw new TypeError(`on("${pattern}") has a stub already`);
      return addStub(pattern, ...rest);
    };
    /** The test's `$`. */
    this.engine = anyCalls((event, [e]) =>
      (isStream(event) ? streamOf : answerOf)(this.#raise(event, e)),
    );
  }

  /** Timers end with it. */
  close() {
    this.#isOver = true;
  }

  /** @type {(reason: string) => never} */
  #skip(reason) {
    throw new Error((this.skipped ??= reason));
  }

  /**
   * @param {Owner} owner
   * @param {Hook[]} hooks
   */
  #registrar(owner, hooks) {
    return (/** @type {string} */ pattern, /** @type {any[]} */ ...rest) => {
      const [run, matcher] = rest.reverse();
      if (typeof run !== 'function') throw new TypeError(`on("${pattern}") needs a function`);
      if (pattern === 'plugin.register') this.#skip(`${pattern} needs the engine`);
      if (typeof matcher === 'string' || Array.isArray(matcher)) {
        this.#skip('a rule as a matcher needs the engine, so test it with a scenario');
      }
      const hook = {owner, pattern, matcher, run};
      hooks.push(hook);
      return {catch: (/** @type {Hook['run']} */ recover) => void Object.assign(hook, {recover})};
    };
  }

  async #load() {
    for (const plugin of this.#plugins) await plugin.register(this.#registrar(plugin, this.#hooks));
    this.#hooks.push(...this.#stubs);
    const e = {plugins: this.#plugins.map(({name}) => name)};
    const next = async () => ({methods: [...this.#methods.keys()]});
    for (const hook of this.#hooks.filter(({pattern}) => pattern === 'engine.create').reverse())
      await createNouns(this.#methods, hook.run, this.#hostFor(hook, ENGINE), e, next);
  }

  /**
   * A call of the test's.
   * @param {string} event
   * @param {any} given
   */
  async *#raise(event, given) {
    if (event.startsWith('ui.')) this.#skip(`$.${event} needs a screen`);
    await (this.#loading ??= this.#load());
    const answer = yield* this.#flow(event, this.#stamped(event, given), ENGINE);
    await nextTurn(); // What the hooks did not wait for reaches the stubs first.
    return answer;
  }

  /**
   * @param {string} event
   * @param {object} e
   */
  #stamped(event, e) {
    const [noun, verb] = event.split('.');
    if (noun === 'classic') return {...this.#classicFields, ...e, hook_event_name: verb};
    return event === 'skill.prompt' ? {frontmatter: {}, source: 'built-in', ...e} : {...e};
  }

  /**
   * @param {string} event
   * @param {any} e
   * @param {Cause} cause
   */
  #flow(event, e, cause) {
    if (event !== 'tool.call') return this.#through(this.#hooks, event, e, cause);
    // The gates lie beneath the plugins, and above the stubs that stand for the tools.
    const above = this.#hooks.filter(({owner}) => !owner.isTest);
    return this.#through(above, event, {tool_use_id: newCallId(), ...e}, cause, (call) =>
      this.#gate(call, cause),
    );
  }

  /**
   * @param {Hook[]} hooks
   * @param {string} event
   * @param {object} e
   * @param {Cause} cause
   * @param {(e: any) => unknown} bottom
   * @returns {import('./test-chain.mjs').Flow}
   */
  #through(hooks, event, e, cause, bottom = (last) => this.#bottom(event, last)) {
    return descend(
      {
        event,
        hooks: hooks.filter((hook) => covers(hook.pattern, event) && !cause.callers.includes(hook)),
        origin: cause.origin,
        signal: cause.signal ?? new AbortController().signal,
        hostFor: (hook) => this.#hostFor(hook, cause),
        bottom,
        report: ({owner}, error, failsTheTest) => {
          const where = `the ${owner.isTest ? 'stub' : `hook of ${owner.name}`} on ${event}`;
          this.failedHooks.push({where, error, failsTheTest});
        },
      },
      e,
    );
  }

  /**
   * @param {any} call
   * @param {Cause} cause
   */
  async #gate(call, cause) {
    /** @type {(event: string, e: object, bottom: (e: any) => unknown) => Promise<any>} */
    const ask = (event, e, bottom) => answerOf(this.#through(this.#hooks, event, e, cause, bottom));
    const {tool, tool_use_id, agentId, ...written} = call;
    const before = await ask('classic.PreToolUse', {...written, tool, tool_use_id}, () => ({}));
    if (before.deny !== undefined) return refusedCall(before.deny);
    const input = before.updatedInput ?? written;
    if (this.#hooks.some((hook) => covers(hook.pattern, 'tool.check'))) {
      const verdict = await ask('tool.check', {tool, input, tool_use_id, agentId}, () =>
        before.ask === undefined
          ? {decision: 'allow'}
          : {decision: 'ask', reason: before.ask, hook: 'PreToolUse'},
      );
      if (verdict.decision === 'deny') return refusedCall(verdict.reason);
      if (verdict.decision === 'ask') {
        const request = this.#stamped('classic.PermissionRequest', {
          tool_name: tool,
          tool_input: input,
        });
        const {decision} = await ask('classic.PermissionRequest', request, () => ({}));
        if (decision?.behavior !== 'allow') return refusedCall(decision?.message ?? verdict.reason);
      }
    }
    return ask('tool.run', {...input, tool, tool_use_id, agentId}, (e) =>
      answerOf(this.#through(this.#stubs, 'tool.call', e, cause)),
    );
  }

  /**
   * What is answered without a stub.
   * @param {string} event
   * @param {any} e
   */
  #bottom(event, e) {
    if (event === 'session.append') return {message: e.message, uuid: e.uuid};
    if (event === 'ui.invalidate') return {value: undefined};
    if (this.#methods.has(event))
      return serveMethod(this.#methods, undefined, {method: event, input: e}, () => {});
    if (event === 'shell.parse')
      this.#skip('$.shell.parse needs the engine, so test it with a scenario');
    if (event !== 'state.get' && event !== 'state.set')
      throw new Error(`no implementation for ${event}`);
    const key = JSON.stringify([e.plugin, e.key, e.id]);
    const held = this.#state.get(key) ?? {version: 0};
    if (event === 'state.get') return {value: held};
    const isSet = (e.ifVersion ?? held.version) === held.version;
    if (isSet) this.#state.set(key, {value: e.value, version: held.version + 1});
    return {value: {isSet, version: held.version + Number(isSet)}};
  }

  /**
   * @param {Hook} hook
   * @param {Cause} above
   */
  #hostFor(hook, above) {
    const {name, root, tier} = hook.owner;
    const cause = {origin: {plugin: name, tier}, callers: [...above.callers, hook]};
    return anyCalls((method, args) => this.#call(hook.owner, cause, method, args), {name, root});
  }

  /**
   * A call of a plugin's.
   * @param {Owner} owner
   * @param {Cause} cause
   * @param {string} method
   * @param {any[]} args
   */
  #call(owner, cause, method, args) {
    if (method === 'ui.ask') return this.#askPerson(cause, args[0], args[1]);
    if (method === 'wasm.compile') return compileWasm(args[0]);
    if (method === 'settings.read' && args[0]?.key !== undefined) {
      const whole = this.#request(cause, method, {source: args[0].source, layers: []});
      return answerOf(whole).then((settings) => settings?.[args[0].key]);
    }
    if (method === 'clock.after' || method === 'clock.every')
      return this.#setTimer(cause, method, args[0], args[1]);
    const e = eventsOfCalls(owner)[method]?.(...args) ?? args[0] ?? {};
    const signal = args.at(-1)?.signal;
    const flow = this.#request({...cause, signal}, method, e);
    if (isStream(method)) return streamOf(flow);
    if (NOTICES.test(method)) return void answerOf(flow).catch(() => {});
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      signal?.addEventListener('abort', () => reject(signal.reason));
      answerOf(flow).then(resolve, reject);
    });
  }

  /**
   * @param {Cause} cause
   * @param {string} method
   * @param {object} e
   */
  async *#request(cause, method, e) {
    if (this.#isOver) await new Promise(() => {});
    const answer = yield* this.#flow(method, e, cause);
    if (!isCall(method)) return RESULTS_OF_CALLS[method]?.(answer, e) ?? answer;
    if (answer.deny !== undefined)
      throw new Error(`${cause.origin.plugin}: $.${method}: ${answer.deny}`);
    return copied(answer.value);
  }

  /**
   * @param {Cause} cause
   * @param {string} question
   * @param {any} choices
   */
  async #askPerson(cause, question, choices) {
    const {
      options = [],
      header = 'Plugin',
      multiSelect = false,
    } = Array.isArray(choices) ? {options: choices} : (choices ?? {});
    const offered = options.map((/** @type {any} */ label) =>
      label.label ? label : {label, description: ''},
    );
    const call = {
      tool: 'AskUserQuestion',
      questions: [{question, header, options: offered, multiSelect}],
    };
    const {result, deny, text} = await answerOf(this.#flow('tool.call', call, cause));
    const chosen = result?.answers?.[question];
    if (chosen === undefined)
      throw new Error(`${cause.origin.plugin}: $.ui.ask: ${deny ?? text ?? 'nobody answered'}`);
    return chosen;
  }

  /**
   * Each wait is an event, and the callback runs when that is answered.
   * @param {Cause} cause
   * @param {string} method
   * @param {number} ms
   * @param {() => unknown} callback
   */
  #setTimer(cause, method, ms, callback) {
    const controller = new AbortController();
    const {signal} = controller;
    const where = `a timer of ${cause.origin.plugin}`;
    const wait = async () => {
      do {
        await answerOf(this.#request({...cause, signal}, method, {ms}));
        if (signal.aborted) return;
        (async () => callback())().catch((error) =>
          this.failedHooks.push({where, error, failsTheTest: false}),
        );
        await nextTurn();
      } while (method === 'clock.every');
    };
    wait().catch(() => {});
    return {cancel: () => controller.abort()};
  }
}
