// Runs one JavaScript or TypeScript mod for the engine. Its argument is the path of esbuild.

import {basename} from 'node:path';

import {
  awaitWork,
  deferredTools,
  endedAgents,
  endTurn,
  mayDeferTools,
  notingEnd,
  placeOwnTool,
  withPrevious,
} from './additions.mjs';
import {Bundle} from './bundle.mjs';
import {CardWatch, mayHoldForCard} from './cards.mjs';
import {isGenerator, withLateCatch} from './catching.mjs';
import {inClaudesOrder, maySeeOrder} from './event-order.mjs';
import {awaitedWork, frozen, ownMethods, running, timers} from './frame.mjs';
import {addLateHook, eventsOfLateHooks, failAgain, passOn} from './late-hooks.mjs';
import {covers, matches} from './matching.mjs';
import {createNouns, serveMethod} from './nouns.mjs';
import {keepsNoAnswer, OpeningFrame} from './opening.mjs';
import {forgetRequests, notify, serve} from './peer.mjs';
import {ProgramRelay} from './program-relay.mjs';
import {noteReadings, readings, seedRandom} from './readings.mjs';
import {Reuse} from './reuse.mjs';

// By naming it, or by starting a program that is given the event.
const MAY_READ_TRANSCRIPT = /transcript|child_process|\brequire\((?!")|\bimport\(/i;

// Both are recorded, so a mod gets them only if its text may use them. `yield*` alone needs neither.
const MAY_ITERATE = /\bfor await\b|\basyncIterator\b|\.next\(|\bfromAsync\b/;
const MAY_READ_TRACE = /\bnext\w*\??\.trace\b/;

/** @typedef {(host: any, e: any, next: any) => any} Hook */
/** @typedef {{event: string, matcher: unknown, hook: Hook, recover?: Hook, mayPass?: boolean, traces?: boolean, lateMatcher?: unknown, relay?: ProgramRelay}} Handler */

const newOpening = (name = '', root = '', passes = false) => ({
  plugin: Object.freeze({name, root}),
  handlers: /** @type {Handler[]} */ ([]),
  registrations: new Map(),
  passes,
  isOver: false,
  isPlain: false,
});

const serveOwnMethod = /** @type {Hook} */ (serveMethod.bind(null, ownMethods));

let opening = newOpening();
/** @type {Map<number, OpeningFrame>} */
const frames = new Map();
/** @type {{bundle: Bundle, reuse?: Reuse, readsTranscript: boolean, iterates: boolean, traces: boolean, readsPrevious: boolean, defersTools: boolean, seesOrder: boolean, endsTurns: boolean} | undefined} */
let loaded;

/** @type {(matcher: unknown) => unknown} */
const encoded = (matcher) =>
  JSON.parse(
    JSON.stringify(matcher ?? {}, (_, value) => {
      if (typeof value === 'function') throw new TypeError('a matcher holds no functions');
      return value instanceof RegExp ? {$regex: value.source, flags: value.flags} : value;
    }),
  );

/**
 * @param {Handler[]} handlers
 * @param {string} event
 * @param {any[]} rest A matcher, if there is one, and the hook.
 */
function on(handlers, event, ...rest) {
  const hook = rest.pop();
  if (typeof hook !== 'function') throw new TypeError(`on("${event}") needs a function`);
  const given = {event, matcher: encoded(rest[0]), hook};
  const frame = /** @type {OpeningFrame | undefined} */ (running.getStore());
  const isLate = Object.isFrozen(handlers);
  if (isLate && (!frame?.mayAddHooks || frame.ended)) {
    throw new Error('hooks can be added only while the mod registers, or within session.start');
  }
  const handler = isLate ? addLateHook(handlers, given) : add(handlers, given);
  return {catch: (/** @type {Hook} */ recover) => void Object.assign(handler, {recover})};
}

/**
 * Also adds the host's own hooks that it needs.
 * @param {Handler[]} handlers
 * @param {Handler} handler
 */
function add(handlers, handler) {
  handlers.push(handler);
  if (handler.event === 'engine.create') {
    handler.hook = createNouns.bind(null, ownMethods, handler.hook);
    if (!handlers.some((each) => each.hook === serveOwnMethod))
      on(handlers, 'method.run', serveOwnMethod);
  }
  if (isGenerator(handler.hook) && covers(`${handler.event}`, 'process.spawn')) {
    handler.relay = new ProgramRelay(`${opening.plugin.name}:${handlers.length}`);
    on(handlers, 'process.read', handler.relay.read);
    on(handlers, 'process.stop', handler.relay.stop);
  }
  return handler;
}

/**
 * The message, with the innermost place that is the mod's own. It is recorded, so it has no path.
 * @param {unknown} error
 */
function describe(error) {
  if (!(error instanceof Error)) return String(error);
  const own = new URL('.', import.meta.url);
  const places = [
    ...(error.stack ?? '').matchAll(/^ +at (?:.*?\()?((?:file:)?\/.*):(\d+):\d+\)?$/gm),
  ];
  const place = places.find(([, file]) => !file.startsWith(own.href));
  return `${error.name}: ${error.message}${place ? ` (${basename(place[1])}:${place[2]})` : ''}`;
}

/**
 * Only the chunks of a generator decide what is recorded.
 * @param {any} returned
 * @param {OpeningFrame} frame
 */
async function answerOf(returned, frame) {
  if (!returned?.[Symbol.asyncIterator] || returned.then) return returned;
  const chunks = [];
  for await (const chunk of returned) {
    chunks.push(chunk);
    if (frame.streams && frames.get(frame.id) === frame) notify('yield', {frame: frame.id, chunk});
  }
  return chunks.length > 0 ? {chunks} : undefined;
}

/**
 * @param {OpeningFrame} frame
 * @param {() => unknown} work
 */
async function within(frame, work) {
  frames.set(frame.id, frame);
  try {
    return await running.run(frame, work);
  } finally {
    frame.ended = true;
    if (frames.get(frame.id) === frame) frames.delete(frame.id);
  }
}

/**
 * @param {string} file
 * @param {import('./reuse.mjs').Loan} [loan]
 */
async function load(file, loan) {
  const bundle = new Bundle(file);
  await bundle.build(process.argv[2]);
  const reuse = loan && new Reuse(bundle.text, loan);
  return {
    bundle,
    reuse,
    readsTranscript: MAY_READ_TRANSCRIPT.test(bundle.text),
    iterates: MAY_ITERATE.test(bundle.text),
    traces: MAY_READ_TRACE.test(bundle.text),
    readsPrevious: /\bprevious\b/.test(bundle.text),
    defersTools: mayDeferTools(bundle.text),
    seesOrder: maySeeOrder(bundle.text),
    endsTurns: /\bisEnd\b/.test(bundle.text) && bundle.text.includes('tool.run'),
  };
}

/** @param {{name: string, root: string, file: string, options: object, seed?: string, readings?: import('./readings.mjs').Readings[], loan?: import('./reuse.mjs').Loan}} params */
async function initialize({name, root, file, options, seed, readings: recorded = [], loan}) {
  if (loan?.followsEdits && (await loaded?.bundle.isStale(process.argv[2]))) {
    throw 'its files have changed';
  }
  const {handlers} = (opening = newOpening(name, root, loan?.passes));
  loaded ??= await load(file, loan);
  if (loan) loaded.reuse?.enter(loan);
  seedRandom(seed);
  if (seed !== undefined && !loan) noteReadings(recorded);
  const module = await loaded.bundle.instantiate();
  const register = module.register ?? module.default?.register ?? module.default ?? module;
  if (typeof register !== 'function') throw `${basename(file)} exports no function called register`;
  const source = loaded.bundle.text;
  if (/\bsession\.waitUntil\b/.test(source)) on(handlers, 'session.end', awaitWork);
  if (loaded.endsTurns) on(handlers, 'turn.step', endTurn);
  await register(on.bind(null, handlers), frozen(options));
  for (const event of eventsOfLateHooks(source, register, handlers)) {
    const recover = source.includes(').catch(') ? failAgain : undefined;
    handlers.push({event, matcher: {}, hook: passOn, recover});
  }
  if (loaded.defersTools) on(handlers, 'tool.describe', {tool: /^mcp__/}, placeOwnTool);
  return {
    readsTranscript: loan && loaded.readsTranscript,
    onFailure: module.onFailure ?? (module.failClosed === true ? 'block' : 'ask'),
    handlers: Object.freeze(handlers).map(({event, matcher, recover}) => ({
      event,
      matcher,
      catches: !!recover,
    })),
  };
}

function release() {
  opening.isOver = true;
  forgetRequests();
  frames.clear();
  timers.clear();
  ownMethods.clear();
  deferredTools.clear();
  endedAgents.clear();
  awaitedWork.clear();
  return loaded?.reuse?.leave() === true && !loaded.bundle.isWornOut;
}

/**
 * Whether the hook's own text takes the trace from `next`, under whatever name.
 * @param {Function} hook
 */
function namesTrace(hook) {
  const [, name] = /^[^(]*\([^,]+, (?:[\w$]+|\{[^}]*\}), (\w+)\)/.exec(`${hook}`) ?? [];
  const taken = new RegExp(`\\b${name}\\??\\.trace\\b|\\btrace\\b[^}]*\\} = ${name}\\b`);
  return name !== undefined && taken.test(`${hook}`);
}

/** @typedef {{frame: number, handler: number, isPlain?: boolean} & Parameters<OpeningFrame['next']>[0]} Handling */

/**
 * The handler's hook or its catch, within whatever makes it fit the bus.
 * @param {Handler} handler
 * @param {OpeningFrame} frame
 * @param {Handling} params
 */
function hookFor(handler, frame, {event, error, isPlain}) {
  const chosen = (error && handler.recover) || handler.hook;
  if (isPlain) return chosen;
  if (event === 'process.spawn' && handler.relay && isGenerator(chosen)) {
    return handler.relay.starting(chosen);
  }
  const hook = error || frame.mayPass ? chosen : withLateCatch(handler, event, frame, describe);
  if (event === 'tool.run' && loaded?.endsTurns && !frame.mayPass) return notingEnd(hook);
  return event === 'state.set' && loaded?.readsPrevious ? withPrevious(hook) : hook;
}

/** @param {Handling} params */
function handle(params) {
  const frame = new OpeningFrame(params.frame, false, opening);
  let handler = opening.handlers[params.handler];
  if (handler.lateMatcher && !matches(handler.lateMatcher, params.e)) {
    handler = {event: handler.event, matcher: {}, hook: passOn};
  }
  opening.isPlain = params.isPlain === true;
  frame.mayAddHooks = params.event === 'session.start';
  if (loaded && !params.isPlain) {
    if (loaded.seesOrder) params.e = inClaudesOrder(params.event, params.e);
    frame.traces = loaded.traces || (handler.traces ??= namesTrace(handler.hook));
    const chosen = (params.error && handler.recover) || handler.hook;
    frame.streams = params.event === 'turn.step' && loaded.iterates && isGenerator(chosen);
  }
  if (!params.isPlain && mayHoldForCard(params.event, opening.handlers)) {
    const signal = () => frame.controller.signal;
    frame.cards = new CardWatch(frame.host(opening.plugin), opening.handlers, signal);
  }
  if (opening.passes && !params.error && params.event !== 'turn.step') {
    frame.mayPass = handler.mayPass ??= keepsNoAnswer(handler.hook);
  }
  const hook = hookFor(handler, frame, params);
  return within(frame, () =>
    answerOf(
      frame.take(hook(frame.host(opening.plugin), frozen(params.e), frame.next(params))),
      frame,
    ),
  );
}

/** @param {{frame: number, timer: number}} params */
async function fire({frame, timer}) {
  await within(new OpeningFrame(frame, true, opening), () => timers.get(timer)?.());
}

/**
 * A hook of a run that is suspended never hears of it: what it waits for does not come.
 * @param {{frame: number, suspended: boolean}} params
 */
function cancel({frame, suspended}) {
  if (!suspended) frames.get(frame)?.controller.abort();
  frames.delete(frame);
}

// Work that nobody awaits must not take the mod's guards down with it.
process.on('unhandledRejection', (error) => {
  console.error(`${opening.plugin.name}: ${describe(error)}`);
});
const warn = (/** @type {{text: string}} */ {text}) => console.error(text);
serve({initialize, release, handle, fire, cancel, warn, readings, ping() {}}, describe);
