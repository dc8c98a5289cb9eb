// Why a call ended as it did: each hook, mod, rule and person that had a part in it, in order.
import {fold, h, link} from '../dom.js';
import {addressWith} from '../router.js';
import {linksOfCall} from '../views/approvals.js';
import {jsonBlock} from '../widgets/code.js';
import {outputBlock} from '../widgets/output.js';
import {duration} from '../words.js';
import {agentView, contentView, gistOf, inputView, isRewritten, refuserInWords, stateBadge} from './call-parts.js';

/**
 * @typedef {import('../dom.js').Child} Child
 * @typedef {import('./session.js').Entry} Entry
 * @typedef {import('./session.js').Session} Session
 * @typedef {import('./calls.js').Call} Call
 */

/**
 * A line for each value that differs.
 * @param {any} before
 * @param {any} after
 * @param {string} [path]
 * @param {boolean} [marksAdded] Otherwise a new value is shown plainly, as an answer is.
 * @returns {Child[]}
 */
export function changesView(before, after, path = '', marksAdded = false) {
  const isObject = (/** @type {unknown} */ value) => value instanceof Object && !Array.isArray(value);
  if (isObject(before ?? {}) && isObject(after ?? {})) {
    const keys = new Set([...Object.keys(before ?? {}), ...Object.keys(after ?? {})]);
    return [...keys].flatMap((key) => changesView(before?.[key], after?.[key], path ? `${path}.${key}` : key, marksAdded));
  }
  if (JSON.stringify(before) === JSON.stringify(after)) return [];
  const line = (/** @type {unknown} */ value) => `${path}: ${typeof value === 'string' ? value : JSON.stringify(value)}`;
  if (before === undefined && !marksAdded) return [outputBlock(line(after))];
  return [before !== undefined && h('pre.before', `− ${line(before)}`), after !== undefined && h('pre.after', `+ ${line(after)}`)];
}

/**
 * @param {string} title
 * @param {string} tone
 * @param {number | undefined} ms
 * @param {...(Child | Child[])} more
 */
function step(title, tone, ms, ...more) {
  return h('div.step', h(`header.${tone}`, h('span.what', title), Boolean(ms) && h('span.took', duration(ms ?? 0))), ...more);
}

/** @type {Record<string, (payload: import('../dom.js').Fields, session: Session, call?: Call) => Child>} */
const STEPS = {
  'handler.acted': (p, _, call) => {
    const rewrite = p.after?.updated_input && {...p.after, updated_input: undefined, input: p.after.updated_input};
    return step(`The mod “${p.mod}” ${p.action} ${p.event}`, 'warn', p.own_time_ms, rewrite ? changesView({input: call?.input}, rewrite) : changesView(p.before, p.after));
  },
  'handler.failed': (p) => step(`The mod “${p.mod}” ${p.timed_out ? 'timed out' : 'failed'} on ${p.event}`, 'bad', p.own_time_ms, outputBlock(p.message)),
  'effect.finished': ({kind, value: run}) => kind === 'hook' && run && step(`The hook [${run.hook}] exited with ${run.exit_code}`, 'warn', run.duration_ms,
    h('div.faint', `from ${run.file}`), ['stdout', 'stderr', 'failure'].map((name) => run[name] && outputBlock(`${name}: ${run[name]}`))),
  'approval.requested': (p) => step(`“${p.asked_by}” asked for approval`, 'warn', 0, outputBlock(p.reason)),
  'approval.answered': (p) => step(`${p.allow ? 'Approved' : 'Denied'} by ${p.by}${p.principal ? ` ${p.principal}` : ''}`, p.allow ? 'good' : 'bad', 0, p.reason && outputBlock(p.reason)),
  'agent.spawned': (p, session) => {
    const agent = session.calls.agents.get(p.agent_id);
    return agent && step('A subagent started', 'accent', 0, agentView(agent, session));
  },
  'tool.started': (p, _, call) => (p.input && call && isRewritten(call) ? step('The tool was started with this input', 'faint', 0, inputView(p.input)) : call?.state === 'running' && step('The tool was started', 'accent', 0)),
  'tool.finished': (p, _, call) => step(p.result.isError ? 'The tool failed' : 'The tool ran', p.result.isError ? 'bad' : 'good', p.duration_ms, contentView(p.result.content, 60, call)),
  'call.denied': (p) => step(refuserInWords(p.by), 'bad', 0, outputBlock(p.reason)),
  'call.answered': (p) => p.result && step('The model was told', p.result.isError ? 'bad' : 'faint', 0, contentView(p.result.content)),
  'event.raised': (p) => p.fields?.result?.content && step('The hook was told the result', 'good', 0, contentView(p.fields.result.content)),
  'event.answered': (p) => p.event === 'tool.call' && step(`The mods’ verdict: ${p.verdict}${p.by ? `, by “${p.by}”` : ''}`, p.verdict === 'deny' ? 'bad' : 'faint', 0, p.reason && outputBlock(p.reason)),
};

/**
 * @param {Entry} entry
 * @param {Session} session
 * @returns {Child} Nothing for a record that is no step of a call.
 */
export function stepView(entry, session) {
  return Object.hasOwn(STEPS, entry.type) && STEPS[entry.type](entry.payload, session, entry.call);
}

/**
 * A call, under the frame that made it, with the calls beneath it.
 * @param {Call} call
 * @param {Call} chosen
 * @param {Session} session
 * @returns {HTMLElement}
 */
function frameTree(call, chosen, session) {
  const label = `${call.tool} ${gistOf(call, session).slice(0, 80)}`;
  const branch = h('ul.tree', h('li', call === chosen ? h('b', label) : link(addressWith({call: call.id, at: call.asked.seq, agent: ''}), label),
    call.nested.map((each) => frameTree(each, chosen, session))));
  if (!call.by) return branch;
  const frame = /([^/]*):([^/]*)#\d+\??\.\d+$/.exec(call.asked.payload.key);
  return h('ul.tree', h('li', h('span.warn', frame ? `the mod ${frame[2]}, on ${frame[1]}` : 'the tool itself'), branch));
}

/**
 * @param {Call} call
 * @param {Session} session
 */
export function callStory(call, session) {
  let top = call;
  while (top.outer) top = top.outer;
  const asker = call.by ? `the mod “${call.by}”` : call.turn ? `the model in turn ${call.turn.number}` : 'another agent';
  // A transcript tells of a subagent after all else.
  const entries = session.isImported ? call.entries.toSorted((a, b) => Number(b.type === 'agent.spawned') - Number(a.type === 'agent.spawned')) : call.entries;
  const steps = entries.map((entry) => stepView(entry, session)).filter(Boolean);
  return [
    h('h2', call.tool, stateBadge(call, session)), h('div.faint', `Asked for by ${asker} · `, h('code', call.id)),
    linksOfCall(call, session.id), h('h3', 'Input'), inputView(call.input), fold('As JSON', () => jsonBlock(call.input)),
    h('h3', 'What happened, in order'), steps.length > 0 ? h('div', steps) : h('p.faint', 'Nothing yet.'),
    ...(call.by || top.nested.length > 0 ? [h('h3', 'Which mod made which call'), frameTree(top, call, session)] : []),
  ];
}
