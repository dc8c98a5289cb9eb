// One call that waits for approval: exactly what it would do, the answer, and what follows that.
import {ApiError, errorInWords, get, post} from '../api.js';
import {badge, button, fill, fold, h, link, set} from '../dom.js';
import {callAddress, sessionAddress} from '../router.js';
import {titleOf} from '../session/summaries.js';
import {codeBlock} from '../widgets/code.js';
import {diffOfTexts} from '../widgets/diff.js';
import {commandView, hunksView, pathInWords, spelledOut} from '../widgets/exact.js';
import {count, moment} from '../words.js';
import {isQuestion, questionForm} from './question-form.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('../dom.js').Child} Child
 */

// No part of a command is folded away.
const ALL_LINES = 1e9;

/** @param {unknown} value */
const isText = (value) => typeof value === 'string';

/** @param {unknown} value */
const exactJson = (value) => codeBlock(spelledOut(JSON.stringify(value ?? null, null, 2)), 'json', ALL_LINES);

/**
 * @param {Fields} input Of a Write or an Edit.
 * @param {boolean} writes
 * @param {Fields} preview
 */
function fileChangeView({file_path: path, content, old_string: before, new_string: after}, writes, {hunks, is_new: isNew}) {
  const name = (/** @type {string} */ remark) => h('div.diff-name', pathInWords(path), h('span.faint', ` ${remark}`));
  if (isText(hunks)) return [name('against the file as it is now'), hunksView(hunks, path)];
  if (writes) return [name(isNew ? 'a new file' : 'in the place of all that it may hold'), diffOfTexts('', spelledOut(content), {path})];
  return [name('the two texts of the call, without the rest of the file'), diffOfTexts(spelledOut(before), spelledOut(after), {path, numbered: false})];
}

/**
 * Every field of the input is shown.
 * @param {Fields} call
 * @param {Fields} preview
 * @returns {Child[]}
 */
function requestView({tool, input}, preview) {
  const fields = new Map([['Bash', ['command']], ['ExitPlanMode', ['plan']], ['Write', ['file_path', 'content']], ['Edit', ['file_path', 'old_string', 'new_string']]]).get(tool);
  const place = preview.cwd && h('div.faint', 'In ', h('code', pathInWords(preview.cwd)));
  if (!fields?.every((name) => isText(input?.[name]))) return [exactJson(input), place];
  const rest = Object.entries(input).filter(([name]) => !fields.includes(name));
  return [...(fields.length === 1 ? [codeBlock(spelledOut(input[fields[0]]), tool === 'Bash' ? 'bash' : 'markdown', ALL_LINES)] : fileChangeView(input, tool === 'Write', preview)),
    ...rest.map(([name, value]) => h('div', h('span.faint', `${spelledOut(name)} `), h('code', spelledOut(JSON.stringify(value))))),
    place, tool !== 'Bash' && fold('The input as JSON', () => exactJson(input))];
}

/**
 * @param {Fields} next
 * @param {number} others How many more calls of the run wait.
 * @param {string} sessionId
 * @returns {Child[]}
 */
function nextView({state, status, resume}, others, sessionId) {
  const session = link(sessionAddress(sessionId), 'Open the session.');
  if (state === 'ended') return [h('p', `The run has ended as ${status}. `, session)];
  const more = others > 0 && `${count(others, 'other call of this run waits', 'other calls of this run wait')} for an answer. `;
  // A run that is finishing its other calls is suspended all the same.
  if (state === 'running') return [h('p', more, 'A process is at work on the run now. If it stops short of this call, the command to go on will be shown here. ', session)];
  if (state === 'queued') return [h('p', more, 'The run is a task of modrail serve, and goes on as soon as a worker takes it. ', session)];
  return [h('p', more, 'The run does not go on by itself. To go on, run this in a terminal:'), commandView(resume)];
}

export class WaitingCall {
  /** @type {'waiting' | 'answering' | 'settled' | 'over'} */ #state = 'waiting';
  #about = h('div.cut');
  #request = h('div.request');
  #verdict = set(h('div.verdict'), {role: 'status', tabIndex: -1});
  #next = h('div.next');
  #controls = h('div.toolbar');
  #previewed = '';
  #followed = '';
  #signal;

  /**
   * @param {Fields} call As `approvals --json` gives it.
   * @param {AbortSignal} signal
   */
  constructor(call, signal) {
    this.call = call;
    this.#signal = signal;
    const reason = set(document.createElement('input'), {type: 'text', placeholder: 'Reason for a denial', ariaLabel: 'The reason for a denial'});
    const deny = () => this.#answer({allow: false, reason: reason.value.trim() || undefined});
    reason.onkeydown = (event) => void (event.key === 'Enter' && !event.isComposing && deny());
    const form = isQuestion(call) ? questionForm(call.input.questions) : undefined;
    const approve = () => {
      const answers = form?.answers();
      if (form && !answers) fill(this.#verdict, h('p.problem', 'Each question needs an answer.'));
      else this.#answer({allow: true, answers});
    };
    fill(this.#controls, button(form ? 'Answer' : 'Approve', approve, 'primary'), reason, button('Deny', deny, 'danger'));
    fill(this.#request, form?.element ?? requestView(call, {}));
    const asker = call.requestedBy ? `The mod “${call.requestedBy}”` : call.agent_type ? `A ${call.agent_type} subagent` : 'The model';
    this.element = set(h('section.card.waiting', h('h2', `${asker} wants to use ${spelledOut(call.tool)}`), this.#about,
      h('div.faint', link(callAddress(call.session_id, call.tool_use_id, call.request), `${call.root_session_id} · ${call.tool_use_id}`), ` · Asked by ${call.asked_by}: ${spelledOut(call.reason)}`),
      call.deadline && h('div.warn', `Without an answer it is denied at ${moment(call.deadline)}.`), this.#request, this.#verdict, this.#controls, this.#next), {tabIndex: -1});
  }

  /** Reads what its session is about. */
  async describe() {
    const id = this.call.root_session_id;
    /** @type {import('../session/summaries.js').Summary[]} */
    const family = await get(`sessions/${encodeURIComponent(id)}`, {}, this.#signal);
    fill(this.#about, family.filter((each) => each.session_id === id).map((each) => `In the session “${titleOf(each)}”`));
  }

  /** Reads where it would run, and what it would make of its file now. */
  async preview() {
    if (this.#state !== 'waiting' || isQuestion(this.call)) return;
    // If it waits no longer, the next listing says so.
    const gone = (/** @type {unknown} */ error) => (error instanceof ApiError && error.status === 404 ? undefined : Promise.reject(error));
    const preview = await get(`approvals/${encodeURIComponent(this.call.session_id)}/${this.call.request}`, {}, this.#signal).catch(gone);
    if (!preview || JSON.stringify(preview) === this.#previewed) return;
    this.#previewed = JSON.stringify(preview);
    fill(this.#request, requestView(this.call, preview));
  }

  /** @param {Fields[]} waiting All the calls that wait now. */
  async follow(waiting) {
    const {session_id: id, root_session_id: rootId, request} = this.call;
    const isOwn = (/** @type {Fields} */ each) => each.session_id === id && each.request === request;
    if (this.#state === 'waiting' && !waiting.some(isOwn)) this.#settle('No longer waiting', '', 'It was answered elsewhere, its time ran out, or its run has ended.');
    if (this.#state !== 'settled') return;
    const next = await get(`next/${encodeURIComponent(rootId)}`, {}, this.#signal);
    const others = waiting.filter((each) => each.root_session_id === rootId && !isOwn(each)).length;
    const followed = JSON.stringify([next, others]);
    if (followed !== this.#followed) fill(this.#next, nextView(next, others, rootId));
    this.#followed = followed;
    if (next.state === 'ended') this.#state = 'over';
  }

  /** @param {{allow: boolean, reason?: string, answers?: Record<string, string>}} answer */
  async #answer(answer) {
    if (this.#state !== 'waiting') return;
    this.#state = 'answering';
    const {session_id: id, tool_use_id: call, request} = this.call;
    try {
      const receipt = await post(`approvals/${encodeURIComponent(id)}/${encodeURIComponent(call)}`, {...answer, request});
      const [title, tone] = receipt.answer === 'approved' ? [answer.answers ? 'Answered' : 'Approved', 'good'] : ['Denied', 'bad'];
      this.#settle(title, tone, receipt.changed ? answer.reason && `The model is told: ${answer.reason}` : `It had been ${receipt.answer} elsewhere already, so your answer changed nothing.`);
    } catch (error) {
      if (error instanceof ApiError && [404, 409].includes(error.status)) {
        this.#settle('Not answered', '', errorInWords(error));
      } else {
        this.#state = 'waiting';
        fill(this.#verdict, h('p.problem', 'The answer may not have arrived. ', errorInWords(error)));
      }
    }
    this.element.dispatchEvent(new Event('answered', {bubbles: true}));
  }

  /**
   * @param {string} title
   * @param {string} tone
   * @param {Child} remark
   */
  #settle(title, tone, remark) {
    this.#state = 'settled';
    fill(this.#verdict, badge(title, tone), ' ', remark);
    if (this.#controls.contains(document.activeElement)) this.#verdict.focus();
    this.#controls.remove();
    this.element.classList.remove('waiting');
  }
}
