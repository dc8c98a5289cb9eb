// A call's input and result, each in the form that suits its tool.
import {badge, h, link} from '../dom.js';
import {sessionAddress} from '../router.js';
import {codeBlock, jsonBlock, languageOf} from '../widgets/code.js';
import {diffOfTexts} from '../widgets/diff.js';
import {markdown} from '../widgets/markdown.js';
import {imageView, outputBlock} from '../widgets/output.js';
import {count, duration} from '../words.js';
import {costInWords, statusBadge, withSubagents} from './summaries.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('../dom.js').Child} Child
 * @typedef {import('./calls.js').Call} Call
 * @typedef {import('./session.js').Session} Session
 */

const MAIN_FIELDS = ['command', 'pattern', 'file_path', 'description', 'url', 'query', 'path'];
const EVENTS_BEFORE_A_TOOL = new Set(['tool.call', 'classic.PreToolUse', 'classic.PermissionRequest']);
const TODO_MARKS = new Map([['completed', '✓'], ['in_progress', '▸']]);

/** @param {unknown} value */
const isText = (value) => typeof value === 'string';

/**
 * What the call is about, on one line.
 * @param {{input: any}} call
 * @param {Session} session
 */
export function gistOf({input}, {summary}) {
  if (Array.isArray(input?.todos)) return count(input.todos.length, 'task');
  const name = MAIN_FIELDS.find((each) => input?.[each] && isText(input[each]));
  const text = (name ? input[name] : JSON.stringify(input ?? {})).slice(0, 400);
  const root = `${summary?.project}/`;
  return (name === 'file_path' && text.startsWith(root) ? text.slice(root.length) : text).replace(/\s+/g, ' ');
}

/**
 * @param {Call} call
 * @param {Session} session
 */
export function stateBadge({state, isHooked, entries}, {summary}) {
  if (state === 'ok') return false;
  if (state === 'waiting') return badge('waits for approval', 'warn');
  if (state === 'refused' || state === 'failed') return badge(entries.some((each) => each.payload.may_be_refused) ? 'failed or refused' : state, 'bad');
  return summary?.live && !isHooked ? badge(state === 'running' ? 'running' : 'next', 'accent') : badge('no result', 'faint');
}

/**
 * By a mod or a person. A tool's input also differs from what was asked for once its paths are resolved.
 * @param {Call} call
 */
export function isRewritten({entries}) {
  return entries.some(({payload: p}) => p.updated_input || (EVENTS_BEFORE_A_TOOL.has(p.event) && (p.after?.input ?? p.after?.updated_input)));
}

/**
 * @param {Fields} edit
 * @param {string} path
 */
function editView(edit, path) {
  return isText(edit?.old_string) && isText(edit.new_string) ? diffOfTexts(edit.old_string, edit.new_string, {path, numbered: false}) : jsonBlock(edit);
}

/** @param {Fields} todo */
function todoView(todo) {
  return h(todo?.status === 'completed' ? 'div.todo.faint' : 'div.todo', h('span', TODO_MARKS.get(todo?.status) ?? '○'), h('span', `${todo?.content}`));
}

/**
 * The input's main part, and the names of the fields that it shows.
 * @param {Fields} input
 * @param {number} linesMax
 * @returns {[Child | Child[], ...string[]]}
 */
function mainPartOf(input, linesMax) {
  const path = isText(input.file_path) ? input.file_path : '';
  if (isText(input.old_string) && isText(input.new_string)) return [editView(input, path), 'old_string', 'new_string'];
  if (Array.isArray(input.edits)) return [input.edits.map((edit) => editView(edit, path)), 'edits'];
  if (path && isText(input.content)) return [codeBlock(input.content, languageOf(path), linesMax), 'content'];
  if (isText(input.command)) return [codeBlock(input.command, 'bash', linesMax), 'command'];
  if (isText(input.patch)) return [codeBlock(input.patch, 'diff', linesMax), 'patch'];
  if (isText(input.prompt)) return [markdown(input.prompt, linesMax), 'prompt'];
  if (isText(input.plan)) return [markdown(input.plan, linesMax), 'plan'];
  return Array.isArray(input.todos) ? [input.todos.map(todoView), 'todos'] : [false];
}

/**
 * All of an input.
 * @param {any} input
 * @param {number} [linesMax]
 */
export function inputView(input, linesMax = 40) {
  if (!(input instanceof Object) || Array.isArray(input)) return jsonBlock(input);
  const [main, ...shown] = mainPartOf(input, linesMax);
  const rest = Object.entries(input).filter(([name]) => !shown.includes(name));
  const valueView = (/** @type {unknown} */ value) => (value instanceof Object ? jsonBlock(value, linesMax) : /\n|.{200}/.test(`${value}`) ? outputBlock(`${value}`, linesMax) : h('code', `${value}`));
  return h('div', rest.map(([name, value]) => h('div.field', h('span.faint', `${name} `), valueView(value))), main);
}

/**
 * What of an input its gist does not tell.
 * @param {Call} call
 * @param {number} linesMax
 */
export function briefInputView({input}, linesMax) {
  if (!(input instanceof Object) || (isText(input.command) && input.command.length < 60 && !input.command.includes('\n'))) return false;
  return mainPartOf(input, linesMax)[0];
}

/**
 * @param {Fields[] | undefined} content
 * @param {number} [linesMax]
 * @param {Call} [call] With it, a file is highlighted and a subagent's report is markdown.
 */
export function contentView(content, linesMax = 40, call = undefined) {
  const isGood = call?.state === 'ok';
  return (content ?? []).map((part) => {
    if (part.type === 'image') return imageView(part);
    if (!part.text?.trim()) return false;
    if (isGood && call.tool === 'Agent') return h('div.report', markdown(part.text, linesMax));
    const isFile = isGood && call.tool === 'Read' && isText(call.input?.file_path) && !part.text.includes('\x1b');
    return isFile ? codeBlock(part.text, languageOf(call.input.file_path), linesMax) : outputBlock(part.text, linesMax);
  });
}

/**
 * @param {import('./calls.js').Agent} agent
 * @param {Session} session
 */
export function agentView({id, spawned}, {family}) {
  const summary = family.get(id);
  const name = `${spawned.payload.type} subagent`;
  if (!summary) return h('div.agent.faint', `The ${name} ${id} has no records here.`);
  const total = withSubagents(summary, family);
  return h('div.agent', link(sessionAddress(id), `Open the ${name} →`), summary.status !== 'completed' && statusBadge(summary),
    h('span.faint', [duration(summary.work_ms), count(total.calls, 'call'), total.unpriced === 0 && costInWords(total)].filter(Boolean).join(' · ')),
    total.refusals > 0 && badge(`${total.refusals} refused`, 'bad'));
}

/** @param {string} by */
export function refuserInWords(by) {
  return by === 'transcript' ? 'Refused, says the transcript' : `Refused by “${by}”`;
}
