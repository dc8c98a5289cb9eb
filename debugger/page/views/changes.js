// What each call did to the files, and what all of them did together.
import {boot, get, isFile} from '../api.js';
import {badge, fill, fold, h, link, searchBox, set} from '../dom.js';
import {amend, go, sessionAddress} from '../router.js';
import {hunksView, pathInWords, spelledOut} from '../widgets/exact.js';
import {partList, RowList} from '../widgets/list.js';
import {count, matcher, number} from '../words.js';
import {addressOfAuthor, commandOf, FileHistory, omissionInWords, titleOfAuthor} from './file-history.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('./file-history.js').Deed} Deed
 * @typedef {import('../session/session.js').Session} Session
 * @typedef {Deed | undefined} Choice Nothing stands for all the changes together.
 */

const FILES_OPEN_MAX = 20;
const STATUS_TONES = new Map([['added', 'good'], ['deleted', 'bad'], ['renamed', 'accent']]);

/**
 * @param {Choice} deed
 * @param {Session} session
 */
function rowView(deed, session) {
  if (!deed) return h('div.deed', h('b', 'All changes'), h('small.cut.faint', 'The agent’s work as one patch'));
  const paths = deed.paths.map(pathInWords).join(', ') || 'No change was seen';
  const about = [deed.count > 1 && count(deed.count, 'file'), deed.session_id !== session.id && deed.author === 'agent' && 'in a subagent', spelledOut(commandOf(deed, session)) || deed.tool_use_id];
  return h('div.deed', h('span.cut', h(deed.author === 'agent' ? 'b' : 'b.warn', titleOfAuthor(deed)), ' ', h('code', paths)),
    h('small.cut.faint', about.filter(Boolean).join(' · ') || `Seen at record ${number(deed.seq)}`));
}

/**
 * @param {Choice} deed
 * @param {Session} session
 */
function headingOf(deed, session) {
  if (!deed) return [h('h2', 'All changes'), h('p.faint', 'What the agent and its subagents changed, without what others did meanwhile or a rewind has undone.')];
  if (deed.author === 'person') return [h('h2', 'Someone else'), h('p.faint', 'These changed between two calls: by a person, another session or a command in the background.')];
  const command = commandOf(deed, session);
  return [h('h2', titleOfAuthor(deed), ' ', link(addressOfAuthor(deed), deed.author === 'agent' ? `${deed.tool_use_id} →` : 'Open its record →')),
    command && h('pre', spelledOut(command)), deed.author === 'agent' && deed.prompt && h('p.faint.cut', `On the prompt: ${deed.prompt}`)];
}

/**
 * @param {Fields} file
 * @param {boolean} isOpen
 * @param {string} address Of the whole file, if it can be shown.
 */
function fileView({path, old_path: oldPath, status, added, removed, hunks, omitted, modes}, isOpen, address) {
  const summary = [h('code.path', oldPath && `${pathInWords(oldPath)} → `, pathInWords(path)), status !== 'modified' && badge(status, STATUS_TONES.get(status)),
    added > 0 && h('span.good', `+${number(added)}`), removed > 0 && h('span.bad', `−${number(removed)}`)];
  const remark = omitted ? omissionInWords(omitted) : !hunks && !modes && (status === 'renamed' ? 'Its text is the same.' : 'It is empty.');
  const content = () => [modes && h('p.faint', `Its mode went from ${modes[0]} to ${modes[1]}.`), remark && h('p.faint', remark), hunks && hunksView(hunks, path),
    address && status !== 'deleted' && [undefined, 'long'].includes(omitted) && link(address, 'The whole file, with blame')];
  return set(fold(summary, content, isOpen && status !== 'deleted'), {className: 'changed-file'});
}

/**
 * @param {Fields} change
 * @param {Choice} deed
 * @param {Session} session
 */
function changeView({files, more, notes}, deed, session) {
  const addressOf = (/** @type {string} */ path) => (isFile ? '' : sessionAddress(deed?.session_id ?? session.id, 'files', {at: deed?.seq, path}));
  return [...notes.map((/** @type {string} */ note) => h('p.remark', note)),
    files.length === 0 && h('p.empty', deed ? 'No change to a file was seen.' : 'No change of the agent’s stands.'),
    partList(files, (/** @type {Fields} */ file) => fileView(file, files.length <= FILES_OPEN_MAX, addressOf(file.path))),
    more > 0 && h('p.remark', `${count(more, 'more file')} changed. `, h('code', 'modrail changes'), ' lists them all.')];
}

/**
 * An address names a change by its index, or by its call when it comes from another view.
 * @param {Deed[]} deeds
 * @param {Record<string, string>} query
 * @param {string} sessionId
 */
function chosenDeed(deeds, {change, call, at}, sessionId) {
  if (change) return deeds.find((each) => `${each.index}` === change);
  const ofCall = deeds.filter((each) => call && each.session_id === sessionId && each.tool_use_id === call);
  return ofCall.find((each) => each.seq >= Number(at)) ?? ofCall.at(-1);
}

/**
 * @param {import('../views.js').TabContext} context
 * @returns {Promise<import('../shell.js').View>}
 */
export async function changesView({place, session, signal, fail}) {
  let {query} = place;
  let shown = '';
  let knewCommands = session.isWhole;
  const history = new FileHistory(session.id);
  const list = new RowList('Changes', (/** @type {Choice} */ deed) => set(rowView(deed, session), {onclick: () => pick(deed)}));
  const filter = searchBox('Filter by path or command', query.q ?? '', (q) => amend({q}));
  const heading = h('header');
  const content = h('div');
  const sheet = set(h('div.sheet', heading, content), {tabIndex: 0, ariaLabel: 'The chosen change'});
  const chosen = () => chosenDeed(history.deeds, query, session.id);
  sheet.addEventListener('keydown', (event) => /^(Arrow|Page|Home|End)/.test(event.key) && event.stopPropagation());

  /** @param {Choice} deed */
  function pick(deed) {
    const isOwn = deed?.session_id === session.id;
    amend({change: deed?.index, at: isOwn && deed?.seq, call: isOwn && deed?.tool_use_id, agent: ''});
  }

  function drawList() {
    const matches = matcher(query.q ?? '');
    const fits = (/** @type {Deed} */ deed) => matches(`${titleOfAuthor(deed)} ${deed.tool_use_id} ${deed.paths.join(' ')} ${commandOf(deed, session)}`.toLowerCase());
    list.show(query.q ? history.deeds.filter(fits) : [undefined, ...history.deeds], 'No change matches the filter.');
  }

  async function drawChange() {
    const deed = chosen();
    list.choose(list.items.indexOf(deed));
    fill(heading, history.remarks(), query.call && !deed && h('p.remark.warn', `No change to a file is known of the call ${query.call}.`), headingOf(deed, session));
    const route = deed ? `changes/${encodeURIComponent(history.top_session_id)}/${deed.index}` : `${history.route}/all`;
    if (!shown.startsWith(`${route} `)) {
      fill(content);
      sheet.scrollTop = 0;
      shown = `${route} `;
    }
    if (boot.answers && !Object.hasOwn(boot.answers, route)) return fill(content, h('p.empty', 'This file holds only the first 8 MiB of the changes, and not this one. modrail debug shows them all.'));
    const change = await get(route, {}, signal);
    const answer = `${route} ${JSON.stringify(change)}`;
    if (!shown.startsWith(`${route} `) || shown === answer) return undefined;
    shown = answer;
    return fill(content, changeView(change, deed, session));
  }

  const redraw = () => (drawList(), drawChange());
  await history.read(signal);
  await redraw();
  return {
    element: h('div.changes', h('div.stack.deeds', h('div.toolbar', filter), list.element), sheet),
    focus: list.element,
    update(next) {
      const isFilterNew = next.query.q !== query.q;
      query = next.query;
      if (filter.value !== (query.q ?? '')) filter.value = query.q ?? '';
      return isFilterNew ? redraw() : drawChange();
    },
    grow() {
      if (!knewCommands && session.isWhole) redraw().catch(fail);
      knewCommands = session.isWhole;
    },
    refresh: async () => (await history.read(signal)) && redraw(),
    keys: {
      ...list.keys(pick),
      Enter: () => (chosen() ? go(addressOfAuthor(/** @type {Deed} */ (chosen()))) : sheet.focus()),
      ArrowRight: () => sheet.focus(),
      Escape: () => list.element.focus(),
    },
  };
}
