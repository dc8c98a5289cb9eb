// The events of a test, in Claude Code's own shapes: what a call on `$` raises, and what a hook may
// answer. A stub sees and gives exactly these, so nothing here passes through the engine's types.

import {randomUUID} from 'node:crypto';
import {resolve} from 'node:path';

/**
 * The events that an engine raises, each with the members of which an answer needs one. Any other
 * event is a call, and is answered with `value` or `deny`.
 * @type {[RegExp, string[]][]}
 */
const ANSWERS = [
  [/^tool\.(call|run)$/, ['result', 'deny']],
  [/^tool\.check$/, ['decision']],
  [/^tool\.describe$/, ['description']],
  [/^prompt\.submit$/, ['text', 'drop']],
  [/^prompt\.context$/, ['blocks']],
  [/^prompt\.compose$/, ['sections']],
  [/^(prompt\.section|skill\.prompt|turn\.complete)$/, ['text']],
  [/^session\.start$/, ['cwd']],
  [/^session\.end$/, ['sessionId']],
  [/^session\.compact$/, ['messages', 'skip']],
  [/^session\.append$/, ['message', 'deny']],
  [/^session\.measure$/, ['changed']],
  [/^turn\.start$/, ['turnId']],
  [/^agent\.spawn$/, ['model', 'deny']],
  [/^config\.set$/, ['value', 'deny']],
  [
    /^(classic|vcs|attribution)\.|^(tool|agent)\.(judge|offer|report)$|^(command|config)\.(run|describe)$/,
    [],
  ],
  [/^prompt\.(fill|edit|change|autocomplete|suggest|attachment|mention)$|^turn\.step$/, []],
  [/^session\.(receive|send|load|attach|detach|stop|state)$/, []],
];

/** @type {(event: string) => string[] | undefined} */
const membersOf = (event) => ANSWERS.find(([pattern]) => pattern.test(event))?.[1];

/** @type {(event: string) => boolean} */
export const isCall = (event) => !membersOf(event);

/** @type {(event: string) => boolean} */
export const isStream = (event) => event === 'turn.step' || event === 'process.spawn';

/** @type {(event: string, answer: any) => string | undefined} */
export function flawOfAnswer(event, answer) {
  if (typeof answer !== 'object' || answer === null) return 'it must answer with an object';
  const members = membersOf(event) ?? ['value', 'deny'];
  if (members.length === 0 || members.some((name) => name in answer)) return undefined;
  return `its answer needs ${members.map((name) => `{${name}}`).join(' or ')}`;
}

export const newCallId = () => `toolu_${randomUUID().replaceAll('-', '')}`;

/**
 * How the arguments of a call become its event. One that is not here takes the event itself.
 * @param {{name: string, root: string, tier: string}} plugin
 * @returns {Record<string, (...args: any[]) => object>}
 */
export function eventsOfCalls({name: plugin, root, tier}) {
  const origin = {kind: 'plugin', name: plugin};
  const at = (path = '.') => ({path: resolve(root, path)});
  const plain = (/** @type {unknown} */ value) => JSON.parse(JSON.stringify(value) ?? 'null');
  return {
    'fs.read': (path, options) => ({...at(path), as: 'text', ...options}),
    'fs.write': (path, text) => ({...at(path), text}),
    'fs.exists': at,
    'fs.list': at,
    'fs.stat': (path, options) => ({...at(path), resolve: false, ...options}),
    'process.run': (argv, init) => ({argv, init}),
    'http.fetch': (url, init) => ({url, init}),
    'store.get': (key) => ({key}),
    'store.set': (key, value) => ({key, value: plain(value)}),
    'store.delete': (key) => ({key}),
    'state.get': (ref) => (typeof ref === 'string' ? {plugin, key: ref} : ref),
    'state.set': (ref, value, options) => ({
      ...(typeof ref === 'string' ? {plugin, key: ref} : ref),
      value: plain(value),
      ...options,
    }),
    'env.get': (name) => ({name}),
    'env.set': (name, value) => ({name, value}),
    'clock.sleep': (ms) => ({ms}),
    'settings.read': (options) => ({...options, layers: []}),
    'ui.log': (text, options) => ({text, to: 'transcript', ...options}),
    'ui.toast': (text, options) => ({text, ...options}),
    'ui.status': (text) => ({text}),
    'ui.notice': (id, text) => ({tool_use_id: id, text}),
    'ui.invalidate': (event) => ({event}),
    'ui.close': (pane) => ({...pane, origin: {kind: 'plugin'}}),
    'audio.play': (clip, options) => ({clip, shouldLoop: false, ...options, signal: undefined}),
    'audio.speak': (text, options) => ({text, ...options}),
    'session.append': ({message, ...rest}) => ({
      message: {role: message.type, isMeta: true, ...message},
      ...rest,
      door: 'note',
      origin,
      uuid: randomUUID(),
    }),
    'session.send': (message) => ({...message, origin}),
    'prompt.submit': ({asUser, ...prompt}) => ({
      ...prompt,
      wait: false,
      origin: {...origin, asUser},
    }),
    'prompt.fill': (draft) => ({mode: 'replace', ...draft, origin}),
    'prompt.suggest': (draft) => ({...draft, origin}),
    'command.run': (run) => ({
      args: '',
      ...run,
      origin,
      presentation: {isFullscreen: false, columns: 80},
    }),
    'model.classify': (text, labels, options) => ({text, labels, options}),
    'tool.register': (tool) => ({inputSchema: {type: 'object'}, ...tool}),
    'agent.spawn': ({subagentType, ...task}) => ({
      tool: 'Agent',
      description: task.prompt.split(/\s+/, 5).join(' '),
      run_in_background: true,
      ...task,
      subagent_type: subagentType,
    }),
    'mcp.call': (server, tool, args = {}) => ({server, tool, args}),
    'mcp.connect': (server) => ({server, provider: {plugin, tier}}),
  };
}

/**
 * How an answer becomes what the call gives, where that is not the answer or its value.
 * @type {Record<string, (answer: any, e: any) => unknown>}
 */
export const RESULTS_OF_CALLS = {
  'agent.spawn': ({deny, result}, {model = 'inherit'}) =>
    deny === undefined ? {model: result?.resolvedModel ?? model, agentId: result?.agentId} : {deny},
  'prompt.fill': (answer) => ({text: '', cursor: 0, ...answer}),
};
