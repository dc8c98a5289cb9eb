// Tries typed rules on the whole log or on one session, and shows the reports of other backtests.
import {boot, errorInWords, get, isFile} from '../api.js';
import {button, fill, h, link, set} from '../dom.js';
import {addressWith, go, pageAddress} from '../router.js';
import {listing} from '../session/summaries.js';
import {backtest, markingOf, stopBacktest} from './backtest.js';
import {checkedReport, findingsView, parsedReport} from './findings.js';
import './rules.css';

/** @typedef {import('../dom.js').Fields} Fields */

const KINDS = new Map([
  ['deny', 'A hit is a call that the rule would refuse.'],
  ['ask', 'A hit is a call that the rule would ask about.'],
  ['allow', 'A hit is a call that the default mode would ask about, and the rule would let through.'],
]);
const EXAMPLES = [['deny', 'Bash(git push *)'], ['deny', 'Read(.env)'], ['ask', 'Edit(**/*.json)'], ['allow', 'Bash(npm run *)']];

/** The report from the file that was last opened. @type {Fields | undefined} */
let opened;

/**
 * @param {string} sessionId Empty for the whole log.
 * @param {(kind: string, rules: string) => void} submit
 */
function ruleForm(sessionId, submit) {
  const kind = fill(set(document.createElement('select'), {ariaLabel: 'Kind of rule'}), [...KINDS.keys()].map((name) => new Option(name)));
  const rules = set(document.createElement('textarea'), {ariaLabel: 'Rules', placeholder: 'Bash(git push *)', rows: 1, spellcheck: false, autocapitalize: 'off'});
  const meaning = h('span');
  const widen = link('', 'Try the whole log.');
  const send = () => submit(kind.value, rules.value.trim());
  const follow = () => {
    rules.rows = Math.min(rules.value.split('\n').length, 10);
    fill(meaning, KINDS.get(kind.value));
    widen.href = pageAddress('rules', {kind: kind.value, rules: rules.value.trim()});
  };
  kind.onchange = rules.oninput = follow;
  rules.onkeydown = (event) => {
    if (event.key === 'Escape') rules.blur();
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    send();
  };
  return {
    rules,
    element: h('div.rule-form', h('div.toolbar', kind, rules, button('Backtest', send, 'primary')),
      h('p.faint', meaning, ` The rule is tried alone on ${sessionId ? 'this session and its subagents' : 'the whole log'}, and nothing is run. Shift+Enter starts another rule. `, sessionId && widen)),
    /** @param {Record<string, string>} query */
    show(query) {
      kind.value = KINDS.has(query.kind) ? query.kind : 'deny';
      rules.value = query.rules ?? '';
      follow();
    },
  };
}

/** @param {(file: File) => void} picked */
function reportPicker(picked) {
  const input = set(document.createElement('input'), {type: 'file', hidden: true});
  input.onchange = () => {
    if (input.files?.[0]) picked(input.files[0]);
    // The same file may be mended and opened again.
    input.value = '';
  };
  return h('p.faint', 'To try hooks or mods, save what ', h('code', 'modrail backtest --json'), ' prints. ', button('Open a report…', () => input.click()), input);
}

function examplesView() {
  return h('p.examples', h('span.faint', 'For example: '), EXAMPLES.map(([kind, rules]) => link(addressWith({kind, rules}), `${kind} `, h('code', rules))));
}

/**
 * It is a page, and a tab of a session.
 * @param {import('../shell.js').ViewContext} context
 * @returns {import('../shell.js').View}
 */
export function rulesView({place, signal}) {
  let {query} = place;
  let drawnFor = '';
  let work = new AbortController();
  /** @type {ReturnType<typeof findingsView> | undefined} */
  let findings;
  const result = h('div.result');
  const form = ruleForm(place.session, (kind, rules) => {
    stopBacktest();
    show(addressWith({kind, rules, hit: '', report: ''}));
  });

  /**
   * Draws anew, even if the address stays.
   * @param {string} address
   */
  function show(address) {
    drawnFor = '';
    if (address === location.hash) draw();
    else go(address);
  }

  /** @param {unknown} error */
  function showProblem(error) {
    findings = undefined;
    fill(result, set(h('p.problem', errorInWords(error)), {role: 'alert'}));
  }

  /** @param {File} file */
  async function open(file) {
    try {
      opened = parsedReport(await file.text(), file.name);
      show(pageAddress('rules', {report: file.name}));
    } catch (error) {
      work.abort();
      showProblem(error);
    }
  }

  /** @param {AbortSignal} stopped */
  async function tryRules(stopped) {
    const bar = set(document.createElement('progress'), {ariaLabel: 'Progress of the backtest'});
    const stop = () => (work.abort(), stopBacktest(), fill(result, h('p.empty', 'The backtest was stopped.')), form.rules.focus());
    fill(result, h('div.toolbar', 'Backtesting…', bar, button('Stop', stop)));
    const kind = query.kind ?? 'deny';
    const report = await backtest({kind, rules: query.rules, session_id: place.session || undefined}, stopped, (share) => (bar.value = share));
    return {report, options: markingOf(report, kind)};
  }

  /** @param {AbortSignal} stopped */
  async function readReport(stopped) {
    if (query.report && !opened) throw new Error(`Open ${query.report} again, since the page does not keep a report when it is reloaded.`);
    const report = query.report ? /** @type {Fields} */ (opened) : checkedReport(await get('report', {}, stopped), 'The file of --backtest');
    const advice = h('p.faint', `From ${query.report ?? 'the file of --backtest'}. `, !isFile && ['To keep its hits as cases, run that backtest with ', h('code', '--save'), '.']);
    return {report, options: {advice}};
  }

  async function draw() {
    const wanted = JSON.stringify([query.kind, query.rules, query.report]);
    if (wanted === drawnFor) return;
    drawnFor = wanted;
    work.abort();
    work = new AbortController();
    const stopped = AbortSignal.any([signal, work.signal]);
    const isTyped = Boolean(query.rules) && !isFile;
    findings = undefined;
    form.show(query);
    if (!isTyped && !query.report && (!boot.backtest || place.session)) return void fill(result, !isFile && examplesView());
    try {
      const {report, options} = await (isTyped ? tryRules : readReport)(stopped);
      await listing.read(stopped);
      if (stopped.aborted) return;
      findings = findingsView(report, Number(query.hit) || 0, options);
      fill(result, findings.element);
      findings.chosenRow()?.focus();
    } catch (error) {
      if (!stopped.aborted) showProblem(error);
    }
  }

  // From the box, the arrow leads on to the hits.
  form.rules.addEventListener('keydown', (event) => event.key === 'ArrowDown' && !form.rules.value.includes('\n', form.rules.selectionEnd) && findings?.keys.ArrowDown());
  draw();
  return {
    element: h('div.sheet.rules', h('div.measure', !isFile && form.element, result, !isFile && !place.session && reportPicker(open))),
    focus: isFile || query.rules || query.report || boot.backtest || place.session ? undefined : form.rules,
    update: (next) => ((query = next.query), draw()),
    get keys() {
      return {...findings?.keys, '/': () => form.rules.focus()};
    },
  };
}
