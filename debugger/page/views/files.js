// The files as they were at any record, and the call that wrote each line.
import {get} from '../api.js';
import {badge, button, fill, h, link, set} from '../dom.js';
import {addressWith, amend, go} from '../router.js';
import {highlightLines, languageOf} from '../widgets/code.js';
import {pathInWords, spelledOut} from '../widgets/exact.js';
import {partList, RowList} from '../widgets/list.js';
import {count, number} from '../words.js';
import {addressOfAuthor, commandOf, FileHistory, omissionInWords} from './file-history.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('../session/session.js').Session} Session
 */

const LINES_AT_ONCE = 2000;
const SLIDER_MS = 80;
const LEFT_IN = new Set(['file', 'link', 'folder']);

/** @param {string} path */
const folderOf = (path) => path.slice(0, Math.max(path.lastIndexOf('/'), 0));

/** @param {string} path */
const nameOf = (path) => pathInWords(path.slice(path.lastIndexOf('/') + 1));

/** @param {number} bytes */
function size(bytes) {
  if (bytes < 1024) return count(bytes, 'byte');
  return bytes < 2 ** 20 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {Fields} member */
function memberView({path, kind, bytes, is_touched: isTouched}) {
  const row = link(addressWith({path, member: ''}), h(LEFT_IN.has(kind) ? 'code.cut' : 'code.cut.faint', nameOf(path), kind === 'folder' && '/'),
    h('span', isTouched && badge('changed by the agent', 'accent')), h('span.faint.size', kind === 'file' ? typeof bytes === 'number' && size(bytes) : kind !== 'folder' && kind.replace('_', ' ')));
  // Choosing it first lets Back return to this place.
  return set(row, {className: 'member', onclick: () => amend({member: path})});
}

/** @param {string} path */
function crumbsOf(path) {
  const crumbs = [h('b', path ? nameOf(path) : 'Project')];
  for (let inner = path; inner; inner = folderOf(inner)) {
    const folder = folderOf(inner);
    crumbs.unshift(link(addressWith({path: folder, member: inner}), folder ? nameOf(folder) : 'Project'), h('span.faint', '/'));
  }
  return crumbs;
}

/**
 * @param {import('./file-history.js').Author} author
 * @param {Session} session
 */
function authorView(author, session) {
  const title = [commandOf(author, session), `On the prompt: ${author.prompt}`].filter(Boolean).join('\n');
  return set(link(addressOfAuthor(author), h('b', author.tool), ` ${author.tool_use_id}`), {title});
}

/**
 * @param {Fields} file
 * @param {string} path
 * @param {Session} session
 */
function textView({text, blame = [], authors = []}, path, session) {
  const lines = highlightLines(spelledOut(text.replace(/^\ufeff/, '').replaceAll('\r\n', '\n').replace(/\n$/, '')), languageOf(path));
  const lineView = (/** @type {number} */ index) => {
    const author = authors[blame[index]];
    const isFirst = index === 0 || blame[index] !== blame[index - 1];
    return h(`div.file-line.${author ? 'written' : ''}.${isFirst ? 'first' : ''}`, authors.length > 0 && h('span.who.cut', isFirst && author && authorView(author, session)),
      h('span.number', index + 1), h('span.text', lines[index]));
  };
  return h(authors.length > 0 ? 'div.file-text.blamed' : 'div.file-text', partList([...lines.keys()], lineView, LINES_AT_ONCE));
}

/**
 * All but a folder.
 * @param {Fields} found
 * @param {string} path
 * @param {Session} session
 */
function fileView(found, path, session) {
  const {unknown, kind, omitted, bytes, text, authors} = found;
  if (unknown) return [h('p.empty', `The files at this record are not known: ${unknown}.`)];
  if (kind === 'absent') return [h('p.empty', 'No file of this name is known at this record.')];
  if (text === undefined) return [h('p.empty', omissionInWords(omitted ?? kind), bytes > 0 && ` It has ${size(bytes)}.`)];
  if (kind === 'link') return [h('p.empty', 'A symbolic link to ', h('code', pathInWords(text)))];
  if (text === '') return [h('p.empty', 'It is empty.')];
  const about = found.is_cut ? 'Only its first 512 KiB are shown, without blame. modrail blame tells who wrote a line.'
    : authors.length === 0 ? 'No call of this session had written any of it by this record.' : 'Each marked run of lines leads to the call that wrote it.';
  return [h('p.faint', `${size(bytes)}. ${about}`), textView(found, path, session)];
}

/**
 * The session's records at which the files have changed. A subagent's change is seen at the next one in time.
 * @param {FileHistory} history
 * @param {Session} session
 */
function recordsOfChanges({deeds}, {id, entries}) {
  let index = 0;
  return deeds.map((deed) => {
    while (index < entries.length && entries[index].time < deed.time) ++index;
    return deed.session_id === id ? deed.seq : index + 1;
  }).sort((a, b) => a - b);
}

/**
 * Chooses the record. Without one in the address it is the latest, also as a run goes on.
 * @param {FileHistory} history
 * @param {Session} session
 */
function recordChooser(history, session) {
  let at = 0;
  let sliding = 0;
  const last = () => session.summary?.records ?? 0;
  const choose = (/** @type {number} */ seq) => amend({at: seq < last() && Math.max(seq, 1), call: '', agent: ''});
  const stops = () => recordsOfChanges(history, session);
  const earlier = () => choose(stops().findLast((seq) => seq < at) ?? 1);
  const later = () => choose(stops().find((seq) => seq > at) ?? last());
  const slider = set(document.createElement('input'), {type: 'range', min: '1', ariaLabel: 'Record'});
  // Browsers refuse to change the address many times a second.
  slider.oninput = () => (sliding ||= setTimeout(() => ((sliding = 0), slider.isConnected && choose(Number(slider.value))), SLIDER_MS));
  const label = h('span.moment');
  const step = (/** @type {string} */ sign, /** @type {() => void} */ act, /** @type {string} */ title) => set(button(sign, act), {title, ariaLabel: title});
  return {
    element: h('div.toolbar', step('←', earlier, 'The previous change'), step('→', later, 'The next change'), slider, label),
    keys: {ArrowLeft: earlier, ArrowRight: later},
    /** @param {string | undefined} chosen */
    show(chosen) {
      at = Number(chosen) || last();
      if (!sliding) Object.assign(slider, {max: last(), value: at});
      const deed = history.deeds.findLast((each) => each.session_id === session.id && each.seq === at && each.author === 'agent');
      fill(label, `At record ${number(at)} of ${number(last())}`, deed && [', after ', link(addressOfAuthor(deed), `${deed.tool} ${deed.tool_use_id}`)]);
    },
  };
}

/**
 * @param {import('../views.js').TabContext} context
 * @returns {Promise<import('../shell.js').View>}
 */
export async function filesView({place, session, signal}) {
  let {query} = place;
  let asked = '';
  let shown = '';
  let isAsking = false;
  const history = new FileHistory(session.id);
  const chooser = recordChooser(history, session);
  const list = new RowList('Files', memberView);
  const crumbs = set(h('nav.crumbs'), {ariaLabel: 'Path'});
  const remarks = h('div.remarks');
  const sheet = set(h('div.sheet'), {tabIndex: 0, ariaLabel: 'The file'});
  const wanted = () => JSON.stringify([query.at, query.path, history.stamp]);
  const part = () => (sheet.hidden ? list.element : sheet);

  /**
   * @param {Fields} found
   * @param {string} path
   */
  function show(found, path) {
    const hadFocus = [sheet, list.element, crumbs].some((each) => each.contains(document.activeElement)) || document.activeElement === document.body;
    sheet.hidden = found.kind === 'folder';
    list.element.hidden = !sheet.hidden;
    fill(remarks, history.remarks(), found.more > 0 && h('p.remark', `${count(found.more, 'more name')} in this folder are not listed.`));
    /** @type {Fields[]} */
    const members = found.members ?? [];
    list.show(members.toSorted((a, b) => Number(b.kind === 'folder') - Number(a.kind === 'folder')), history.has_snapshots ? 'This folder is empty.' : 'No file’s whole text is known at this record.');
    const answer = JSON.stringify([path, found]);
    if (answer !== shown) fill(sheet, sheet.hidden ? [] : fileView(found, path, session));
    shown = answer;
    if (hadFocus && !part().contains(document.activeElement)) part().focus({preventScroll: true});
  }

  // The slider may move faster than the server answers, so only one request is under way.
  async function draw() {
    chooser.show(query.at);
    while (!isAsking && asked !== wanted()) {
      const [asking, {at, path = ''}] = [wanted(), query];
      isAsking = true;
      const found = await get(`tree/${encodeURIComponent(session.id)}`, {at, path}, signal).finally(() => (isAsking = false));
      asked = asking;
      show(found, path);
    }
    fill(crumbs, crumbsOf(query.path ?? ''));
    list.choose(list.items.findIndex(({path}) => path === query.member));
  }

  await history.read(signal);
  await draw();
  return {
    element: h('div.stack.files', chooser.element, remarks, crumbs, list.element, sheet),
    get focus() {
      return part();
    },
    update: (next) => ((query = next.query), draw()),
    refresh: async () => (await history.read(signal)) && draw(),
    get keys() {
      const inFolder = {...list.keys(({path}) => amend({member: path})),
        Enter: () => list.items.length > 0 && go(addressWith({path: list.items[Math.max(list.chosen, 0)].path, member: ''}))};
      const up = () => query.path && go(addressWith({path: folderOf(query.path), member: query.path}));
      return {...chooser.keys, ...(sheet.hidden && inFolder), Backspace: up, Escape: up};
    },
  };
}
