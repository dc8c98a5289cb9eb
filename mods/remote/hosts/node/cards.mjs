// A hook that waits for a press on what its mod draws would wait for ever, since nothing is drawn.
// The buttons are put to the user as a question instead. Calls are counted, and not time, so that
// a replay asks at the same place.

import {matches} from './matching.mjs';

const HOLDING_EVENT =
  /^(tool\.(call|check)|classic\.(PreToolUse|PermissionRequest)|prompt\.submit|agent\.spawn)$/;
const SLEEP = /^(\S+ -c )?(\S*\/)?sleep [\d.]+s?$/;
const REDRAWS = /^(ui\.(invalidate|open)|state\.set)$/;
// After any other call, the hook may be waiting for something outside.
const LOOKS_INWARD = /^(ui\.|state\.|clock\.now$)/;
const PAUSES_BEFORE_QUESTION = 3;
const KEEP_WAITING = 'Keep waiting';
const NOTHING = Object.freeze({type: 'engine', ref: 0});
const COUNTDOWN = /(?<![\w./-])\d+ ?s(?![\w/-]|\.\w)/g;
const SIZE = {columns: 80, rows: 24};

/** @typedef {{event: string, matcher: unknown, hook: (host: any, e: any, next: any) => any}} Handler */
/** @typedef {{component: string, requestId: string}} Site */

/** @type {WeakMap<Handler[], Promise<unknown>>} The offer under way, by the hooks of an opening. */
const offers = new WeakMap();
/** @type {WeakSet<Handler[]>} */
const warned = new WeakSet();

/** @type {(node: any) => any[]} */
const childrenOf = (node) => [node?.children ?? node?.props?.children ?? []].flat(Infinity);

/** @type {(node: any) => any[]} */
const buttonsOf = (node) =>
  node?.type === 'Button' ? [node] : childrenOf(node).flatMap(buttonsOf);

/** @type {(node: any) => string} What it says, without its buttons. */
function textOf(node) {
  if (typeof node === 'string' || typeof node === 'number') return `${node}`;
  if (!node?.type || node.type === 'Button') return '';
  const parts = childrenOf(node).map(textOf).filter(Boolean);
  const isRow = node.type === 'Box' && !node.props?.flexDirection?.startsWith('column');
  const own = node.props?.text ?? node.props?.source;
  if (/^(Markdown|Code)$/.test(node.type) && own) return `${own}`;
  return parts.join(node.type === 'Text' ? '' : isRow ? ' ' : '\n');
}

/**
 * Each button by a label that no other choice has.
 * @param {unknown} tree
 */
function choicesOf(tree) {
  const choices = new Map();
  for (const button of buttonsOf(tree)) {
    const {label, key} = button.props;
    const own = `${label ?? childrenOf(button).map(textOf).join('')}`.trim() || `${key}`;
    let unique = own;
    for (let n = 2; choices.has(unique) || unique === KEEP_WAITING; n++) unique = `${own} (${n})`;
    choices.set(unique, {element: key ?? own, onPress: button.props.onPress});
  }
  return choices;
}

/** @type {(tree: unknown) => string} The same for two cards that differ only in their seconds. */
const gistOf = (tree) =>
  JSON.stringify([textOf(tree).replace(COUNTDOWN, 's'), ...choicesOf(tree).keys()]);

/** @type {(event: string, handlers: Handler[]) => boolean} */
export const mayHoldForCard = (event, handlers) =>
  HOLDING_EVENT.test(event) && handlers.some((each) => each.event === 'ui.render');

/** Follows the calls of one hook, up to its `next`. */
export class CardWatch {
  #host;
  #handlers;
  #signal;
  /** @type {Set<string>} */
  #panes = new Set();
  #pauses = 0;
  #hasDrawn = false;
  #isOffering = false;
  #isOver = false;

  /**
   * @param {any} host
   * @param {Handler[]} handlers
   * @param {() => AbortSignal} signal
   */
  constructor(host, handlers, signal) {
    this.#host = host;
    this.#handlers = handlers;
    this.#signal = signal;
  }

  /**
   * Gives what the call must wait for, if anything. It never rejects.
   * @param {string} method
   * @param {any[]} args
   */
  before(method, [first]) {
    if (this.#isOffering || this.#isOver) return undefined;
    if (method === 'ui.ask') this.#isOver = true;
    if (method === 'ui.open') this.#panes.add(first?.id);
    if (method === 'ui.close') this.#panes.delete(first?.id);
    this.#hasDrawn ||= REDRAWS.test(method);
    const runsSleep = method === 'process.run' && Array.isArray(first) && SLEEP.test(first.join(' '));
    if (method !== 'clock.sleep' && !runsSleep) {
      if (!LOOKS_INWARD.test(method)) this.#pauses = 0;
      return undefined;
    }
    if (!this.#hasDrawn || ++this.#pauses < PAUSES_BEFORE_QUESTION) return undefined;
    this.#pauses = 0;
    // The answer to another hook's question may release this one, or change the card.
    if (offers.has(this.#handlers)) return offers.get(this.#handlers);
    this.#isOffering = true;
    const offer = this.#offer()
      .catch((error) => error?.code === 'cancelled' || this.#giveUp(error?.message ?? error))
      .finally(() => {
        this.#isOffering = false;
        offers.delete(this.#handlers);
      });
    offers.set(this.#handlers, offer);
    return offer;
  }

  /** @param {string} why */
  #giveUp(why) {
    this.#isOver = true;
    if (warned.has(this.#handlers)) return;
    warned.add(this.#handlers);
    const text = `its hook is waiting, perhaps for a press on a card that cannot be drawn here (${why}). Ctrl-C stops the run.`;
    this.#host.ui.log(text, {severity: 'warning'});
  }

  async #offer() {
    const panes = [...this.#panes].map((requestId) => ({component: 'Pane', requestId}));
    let isShown = false;
    for (const site of [...panes, {component: 'AbovePrompt', requestId: 'above-prompt'}]) {
      const tree = await this.#render(site);
      if (buttonsOf(tree).length > 0) return this.#ask(site, tree);
      isShown ||= !!tree && tree !== NOTHING;
    }
    this.#hasDrawn = false;
    if (isShown) this.#giveUp('it has no buttons to offer');
  }

  /** @param {Site} site */
  #render(site) {
    const props = {
      hasSurvey: false,
      isWorking: true,
      isFocused: true,
      placement: 'inline',
      bodyColumns: SIZE.columns,
      maxRows: SIZE.rows,
      scroll: {offset: 0, bodyRows: SIZE.rows},
      view: {},
    };
    const e = {...site, surface: 'terminal', viewport: {...SIZE, isFullscreen: false}, props};
    return this.#raise('ui.render', e, () => NOTHING);
  }

  /**
   * @param {Site} site
   * @param {unknown} tree
   */
  async #ask(site, tree) {
    const {name} = this.#host.plugin;
    const question = textOf(tree).trim() || `${name} waits for your choice.`;
    const options = [...choicesOf(tree).keys(), KEEP_WAITING];
    const answer = `${await this.#host.ui.ask(question, {options, header: name})}`.trim();
    const label =
      options.find((each) => each === answer) ??
      options.find((each) => each.toLowerCase() === answer.toLowerCase());
    this.#isOver = label === KEEP_WAITING;
    if (this.#isOver) return;
    if (label === undefined) return this.#host.ui.log('that is not one of the buttons');
    // A press must not approve what the user has not seen.
    const present = await this.#render(site);
    if (gistOf(present) !== gistOf(tree)) {
      return this.#host.ui.log('its card has changed meanwhile, so nothing was pressed');
    }
    const {element, onPress} = choicesOf(present).get(label);
    const press = {...site, surface: 'terminal', plugin: name, element};
    await this.#raise('ui.press', press, async (e) => (await onPress?.(e), {element}));
  }

  /**
   * Only this mod's hooks hear it.
   * @param {string} event
   * @param {object} input
   * @param {(e: object) => unknown} bottom
   */
  #raise(event, input, bottom) {
    const hooks = this.#handlers.filter((each) => each.event === event);
    /** @type {(from: number, e: object) => Promise<unknown>} */
    const descend = async (from, e) => {
      const at = hooks.findIndex((each, index) => index >= from && matches(each.matcher, e));
      if (at < 0) return bottom(e);
      const next = Object.assign(descend.bind(null, at + 1), {event, signal: this.#signal()});
      return hooks[at].hook(this.#host, e, next);
    };
    return descend(0, input);
  }
}
