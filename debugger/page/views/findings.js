// The result of a backtest, whether it was run from the page or printed by `backtest --json`.
import {errorInWords} from '../api.js';
import {badge, button, fill, fold, h, link, set} from '../dom.js';
import {amend, callAddress, sessionAddress} from '../router.js';
import {listing, titleOf} from '../session/summaries.js';
import {spelledOut} from '../widgets/exact.js';
import {partList} from '../widgets/list.js';
import {count, number} from '../words.js';
import {hasSession} from './file-history.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {(hit: Fields, mark: string) => Promise<unknown>} Marker Saves a mark: `right`, `wrong` or `none`.
 */

const GIST_CHARACTERS_MAX = 600;
const FINDINGS_AT_ONCE = 200;
const VERDICT_TONES = new Map([['allow', 'good'], ['rewrite', 'accent'], ['ask', 'warn'], ['deny', 'bad']]);
const PASTS = new Map([['allow', 'was allowed'], ['rewrite', 'was rewritten'], ['ask', 'was asked about'], ['deny', 'was refused']]);
const REPORT_LISTS = ['changes', 'failures', 'undetermined', 'never_fired', 'escapes'];

/**
 * @param {string} text
 * @param {string} name Of its file.
 */
export function parsedReport(text, name) {
  let report;
  try {
    report = JSON.parse(text);
  } catch {
    throw new Error(`The file ${name} is not what backtest --json prints: it is not JSON.`);
  }
  return checkedReport(report, `The file ${name}`);
}

/**
 * @param {any} report
 * @param {string} subject
 * @returns {Fields}
 */
export function checkedReport(report, subject) {
  const isList = (/** @type {unknown} */ list) => Array.isArray(list) && list.every((each) => each instanceof Object);
  const faulty = REPORT_LISTS.find((name) => !isList(report?.[name] ?? (name === 'changes' ? undefined : [])));
  if (faulty) throw new Error(`${subject} is not what backtest --json prints: it has no list of ${faulty.replace('_', ' ')}.`);
  return report;
}

/** @param {Fields} finding */
function gistOf({input, root}) {
  const main = typeof input === 'string' ? input : ['command', 'file_path', 'url', 'pattern'].map((name) => input?.[name]).find((each) => typeof each === 'string');
  const text = main ?? (input ? JSON.stringify(input) : '');
  const short = text === input?.file_path && text.startsWith(`${root}/`) ? text.slice(root.length + 1) : text;
  return spelledOut(short.length > GIST_CHARACTERS_MAX ? `${short.slice(0, GIST_CHARACTERS_MAX)}…` : short);
}

/**
 * @param {Fields} hit
 * @param {Marker} save
 */
function marksView(hit, save) {
  const problem = set(h('p.problem'), {role: 'alert', hidden: true});
  const show = () => buttons.forEach((each) => (each.ariaPressed = `${hit.mark === each.value}`));
  const toggle = async (/** @type {string} */ mark) => {
    try {
      await save(hit, hit.mark === mark ? 'none' : mark);
      problem.hidden = true;
    } catch (error) {
      fill(problem, 'The mark was not saved. ', errorInWords(error)).hidden = false;
    }
    show();
  };
  const buttons = [['right', 'Right', 'The rule should hit this call (r)'], ['wrong', 'Wrong', 'The rule should leave this call alone (w)']]
    .map(([value, label, title]) => set(button(label, () => toggle(value), value), {value, title}));
  show();
  return [h('div.marks', buttons), problem];
}

/**
 * @param {Fields} finding
 * @param {Marker} [save]
 */
function findingView(finding, save) {
  const {session_id: id, tool_use_id: call, seq, tool, event, before, after, by, reason, isChange} = finding;
  const what = [h('b', `${tool ?? event}`), ' ', h('code', gistOf(finding))];
  const title = hasSession(id) ? link(call ? callAddress(id, call, seq) : sessionAddress(id, 'records', {at: seq}), what) : h('span', what);
  const about = [isChange && (PASTS.get(before) ?? (after === 'allow' ? 'no change' : `${PASTS.get(after)} anyway`)), [by, reason].filter(Boolean).join(': '), call ?? `record ${seq}`, finding.first && 'the session’s first change'];
  return h('div.finding', h('div.found', h('div.gist', isChange && badge(`${after}`, VERDICT_TONES.get(after)), title),
    h(after === 'allow' && before === 'deny' ? 'small.bad' : 'small.faint', about.filter(Boolean).join(' · '))), save && marksView(finding, save));
}

/** @param {string} id */
function sessionHeading(id) {
  const summary = listing.sessions.get(id);
  const name = summary ? titleOf(summary) : `${id}`;
  return h('div.found-in.cut', hasSession(id) ? link(sessionAddress(id), name) : name, summary && h('span.faint', ` · ${id}`));
}

/**
 * Grouped by session, the latest first.
 * @param {Fields[]} findings
 */
function inOrder(findings) {
  /** @type {Map<string, Fields[]>} */
  const bySession = new Map(findings.map((each) => [each.session_id, []]));
  for (const each of findings) bySession.get(each.session_id)?.push(each);
  return [...bySession.values()].reverse().flatMap((own) => own.toSorted((a, b) => a.seq - b.seq).map((each, index) => Object.assign(each, {isFirstOfSession: index === 0})));
}

/** @param {Fields} report */
function summaryOf({hits, hit_count: hitCount, changes, sessions = 0, decisions = 0}) {
  const scope = `${count(decisions, hits ? 'call' : 'decision')} in ${count(sessions, 'session')}`;
  if (!hits) return `${changes.length > 0 ? count(changes.length, 'change') : 'No change'} among ${scope}`;
  return hitCount === 0 ? `No hit among ${scope}` : `${count(hitCount, 'hit')} among ${scope}${hitCount > hits.length ? `; the last ${number(hits.length)} are listed` : ''}`;
}

/**
 * The parts of a report besides its hits or changes.
 * @param {Fields} report
 */
function restOf({failures = [], undetermined = [], never_fired: silent = [], escapes = []}) {
  /** @type {(title: string, items: Fields[], view: (item: Fields) => HTMLElement) => HTMLElement | false} */
  const part = (title, items, view) => items.length > 0 && fold(`${title} (${number(items.length)})`, () => partList(items, view), items.length <= 20);
  return [part('Candidates that failed', failures, (each) => findingView(each)), part('Undetermined', undetermined, (each) => findingView(each)),
    part('Other spellings that get through', escapes, (each) => h('div.finding', h('div.found', h('code', spelledOut(`${each.spelling}`)), h('small.faint', `for ${spelledOut(`${each.command}`)}`)))),
    part('Never fired', silent, (each) => h('div.finding', h('div.found', `${each.by}: ${each.handler}`, h('small.faint', `${each.reason}`))))];
}

/**
 * The address has the chosen finding as `hit`, counted from 1.
 * @param {Fields} report
 * @param {number} chosen
 * @param {{save?: Marker, advice?: HTMLElement}} [options]
 */
export function findingsView(report, chosen, {save, advice} = {}) {
  const findings = inOrder((report.hits ?? report.changes).map((/** @type {Fields} */ each) => Object.assign(each, {isChange: true})));
  /** @type {HTMLElement[]} */
  const rows = [];
  const list = partList(findings, (finding) => {
    const place = rows.push(set(findingView(finding, save), {tabIndex: -1}));
    // Choosing it first lets Back return to this place.
    for (const type of ['focusin', 'click']) rows[place - 1].addEventListener(type, () => amend({hit: (chosen = place)}));
    return h('div', finding.isFirstOfSession && sessionHeading(finding.session_id), rows[place - 1]);
  }, Math.max(FINDINGS_AT_ONCE, chosen));
  const step = (/** @type {number} */ distance) => () => {
    if (chosen + distance > rows.length) /** @type {HTMLElement | null} */ (list.querySelector('button.more'))?.click();
    rows[Math.max(Math.min(chosen + distance, rows.length), 1) - 1]?.focus();
  };
  const press = (/** @type {string} */ selector) => () => /** @type {HTMLElement | undefined} */ (rows[chosen - 1]?.querySelector(selector))?.click();
  const refused = findings.filter((each) => report.hits && each.after === 'allow' && each.before === 'deny').length;
  const warnings = [refused > 0 && `This would allow ${count(refused, 'call that was', 'calls that were')} refused at the time.`,
    ...[report.untested ?? []].flat().map((reason) => `This is no pass: ${reason}.`), ...[report.damage ?? []].flat().map((error) => `Not all could be read: ${error?.message}`)];
  return {
    element: h('section.findings', set(h('h2', summaryOf(report)), {role: 'status'}), warnings.map((text) => text && h('p.remark.warn', text)), advice, list, restOf(report)),
    chosenRow: () => rows[chosen - 1],
    keys: {ArrowDown: step(1), j: step(1), ArrowUp: step(-1), k: step(-1), Enter: press('a'), r: press('button.right'), w: press('button.wrong')},
  };
}
