// The frame around the views: it opens the one that the address names, and keeps it up to date.
import {boot, errorInWords, get, isFile} from './api.js';
import {button, fill, h, link, set} from './dom.js';
import {showHelp} from './help.js';
import {currentPlace, go, pageAddress, sessionAddress} from './router.js';
import {sessionFrame} from './session/frame.js';
import {PAGES} from './views.js';
import './shell.css';

/**
 * @typedef {import('./router.js').Place} Place
 *
 * @typedef {object} ViewContext
 * @property {Place} place
 * @property {AbortSignal} signal Aborted when the view is left.
 * @property {(error: unknown) => void} fail Shows an error above the view, until the address changes.
 *
 * @typedef {object} View
 * @property {HTMLElement} element Usually a `.sheet` or a `.stack`.
 * @property {(place: Place) => unknown} [update] Follows a new query. A view without it is opened anew.
 * @property {() => unknown} [refresh] Called about once a second, unless the page is a file or is hidden.
 * @property {() => void} [grow] For a session's tab: called when more of the records may have arrived.
 * @property {Record<string, () => void>} [keys] By `KeyboardEvent.key`. They rest while one types.
 * @property {HTMLElement} [focus] What gets the focus at first, if not `element`.
 */

const REFRESH_MS = 1000;

const main = h('main');
const pages = set(h('nav.tabs'), {ariaLabel: 'Pages'});
const trouble = set(h('p.problem'), {id: 'trouble', role: 'alert', hidden: true});

/** @type {{name: string, leave: AbortController, view?: View}} */
let shown = {name: '', leave: new AbortController()};
let isTroubleFromRefresh = false;
/** How many erasures the log had seen before the page read any of it. @type {number | undefined} */
let erasures;

/**
 * @param {unknown} [error]
 * @param {boolean} [isFromRefresh] The next refresh that succeeds then ends it.
 */
function showTrouble(error, isFromRefresh = false) {
  if (error instanceof DOMException && error.name === 'AbortError') return;
  fill(trouble, Boolean(error) && errorInWords(error)).hidden = !error;
  isTroubleFromRefresh = isFromRefresh;
}

/** @param {Place} place */
function drawPages(place) {
  fill(pages, PAGES.filter((page) => !isFile || page.isInFile?.()).map((page) =>
    set(link(pageAddress(page.name), page.title), {ariaCurrent: page.name === place.page ? 'page' : null})));
}

/** @param {ViewContext} context */
function openView(context) {
  if (context.place.session) return sessionFrame(context);
  const page = PAGES.find((each) => each.name === context.place.page);
  if (!page) throw new Error('There is no view at this address.');
  document.title = `${page.title} · modrail`;
  return page.open(context);
}

async function follow() {
  const place = currentPlace();
  const name = `${place.page}/${place.session}`;
  if (!isTroubleFromRefresh) showTrouble();
  if (name === shown.name && shown.view?.update) return shown.view.update(place);
  shown.leave.abort();
  const mine = (shown = /** @type {typeof shown} */ ({name, leave: new AbortController()}));
  const {signal} = mine.leave;
  drawPages(place);
  fill(main, h('p.empty', 'Reading the log…'));
  try {
    if (!isFile && erasures === undefined) await checkErasures();
    const view = await openView({place, signal, fail: (error) => signal.aborted || showTrouble(error)});
    if (signal.aborted) return;
    mine.view = view;
    fill(main, view.element);
    focusOn(view);
  } catch (error) {
    if (signal.aborted) return;
    fill(main, h('p.empty', link(pageAddress(''), 'Go to the list of sessions')));
    // A server that did not answer is asked again.
    if (/** @type {{status?: number}} */ (error).status === 0) mine.view = {element: main, refresh: follow};
    showTrouble(error, Boolean(mine.view));
  }
}

/** @param {View} view */
export function focusOn({element, focus = element}) {
  if (focus.tabIndex < 0) focus.tabIndex = -1;
  if (!element.contains(document.activeElement)) focus.focus({preventScroll: true});
}

// Loading the page again is the sure way to drop what was erased, and the address keeps the place.
async function checkErasures() {
  const latest = await get('erasures');
  erasures ??= latest;
  if (latest !== erasures) location.reload();
}

async function refresh() {
  const mine = shown;
  try {
    await checkErasures();
    if (!document.hidden && mine.view) {
      await mine.view.refresh?.();
      if (isTroubleFromRefresh && shown.view?.refresh !== follow) showTrouble();
    }
  } catch (error) {
    if (mine === shown) showTrouble(error, true);
  }
  setTimeout(refresh, REFRESH_MS);
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const {key} = event;
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || document.querySelector('dialog[open]')) return;
  if (target.matches('input[type=search]') && ['Enter', 'ArrowDown', 'Escape'].includes(key) && shown.view?.focus) {
    shown.view.focus.focus();
    if (key !== 'ArrowDown') return event.preventDefault();
  } else if (target.matches('input:not([type=checkbox]), textarea, select') || (['Enter', ' '].includes(key) && target.matches('a, button, summary, input'))) {
    return;
  }
  /** @type {Record<string, () => void>} */
  const keys = {'/': () => /** @type {HTMLElement | null} */ (main.querySelector('input[type=search]'))?.focus(), '?': showHelp, s: () => go(pageAddress('')), ...shown.view?.keys};
  if (!Object.hasOwn(keys, key)) return;
  event.preventDefault();
  keys[key]();
}

function switchTheme() {
  const {dataset} = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
  // A browser may give a file no storage.
  if (!isFile) localStorage.setItem('theme', dataset.theme);
}

function firstAddress() {
  if (boot.compare && boot.session) return sessionAddress(boot.session, 'compare', {with: boot.compare});
  if (boot.backtest) return pageAddress('rules');
  return boot.session ? sessionAddress(boot.session) : pageAddress('');
}

export function startShell() {
  const theme = !isFile && localStorage.getItem('theme');
  if (theme) document.documentElement.dataset.theme = theme;
  const top = h('header', set(link(pageAddress(''), 'modrail'), {className: 'brand'}), pages,
    set(button('◐', switchTheme, 'quiet'), {id: 'theme', title: 'Switch between light and dark', ariaLabel: 'Switch between light and dark'}),
    set(button('?', showHelp, 'quiet'), {title: 'Keys and licences', ariaLabel: 'Keys and licences'}));
  document.body.prepend(set(top, {id: 'top'}), trouble, main);
  if (!location.hash) history.replaceState(null, '', firstAddress());
  const onAddress = () => follow().catch(showTrouble);
  addEventListener('hashchange', onAddress);
  addEventListener('keydown', onKey);
  onAddress();
  if (!isFile) setTimeout(refresh, REFRESH_MS);
}
