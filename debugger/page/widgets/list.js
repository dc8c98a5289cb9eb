// Lists that may be long.
import {button, fill, h} from '../dom.js';
import {number} from '../words.js';

/** @typedef {import('../dom.js').Child} Child */

/**
 * Items of any height, a part at a time.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => Child} view
 * @param {number} [partSize]
 */
export function partList(items, view, partSize = 200) {
  const list = h('div');
  const showFrom = (/** @type {number} */ first) => {
    const end = first + partSize;
    list.append(...h('div', items.slice(first, end).map((item) => view(item))).childNodes);
    if (end >= items.length) return;
    const more = button(`Show more of the other ${number(items.length - end)}`, () => (more.remove(), showFrom(end)), 'quiet more');
    list.append(more);
  };
  showFrom(0);
  return list;
}

const ROWS_BEYOND_SIGHT = 8;

/**
 * Rows of one height, of which only those in sight exist. The style sheet gives that height as `--row`.
 * @template T
 */
export class RowList {
  /** @type {T[]} */ items = [];
  /** The index of the chosen row, or -1. */
  chosen = -1;
  #space = h('div.rows-space');
  #empty = h('p.empty');
  /** @type {Map<number, HTMLElement>} */ #drawn = new Map();
  #view;
  /** The index of a row that is to be brought into sight. */
  #wanted = -1;
  #wantsEnd = false;
  /** Told the indices of the first row in sight, and of the one after the last. @type {((first: number, end: number) => void) | undefined} */
  onSight;
  element = h('div.rows', this.#space, this.#empty);

  /**
   * @param {string} label
   * @param {(item: T, index: number) => HTMLElement} view
   */
  constructor(label, view) {
    this.#view = view;
    Object.assign(this.element, {tabIndex: 0, role: 'listbox', ariaLabel: label, onscroll: () => this.#draw()});
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  /**
   * @param {T[]} items
   * @param {Child} [emptyText]
   */
  show(items, emptyText = '') {
    this.items = items;
    fill(this.#empty, emptyText).hidden = items.length > 0;
    if (this.#space.contains(document.activeElement)) this.element.focus();
    this.#space.replaceChildren();
    this.#drawn.clear();
    this.#draw();
  }

  /**
   * @param {number} index
   * @param {boolean} [bringsIntoSight]
   */
  choose(index, bringsIntoSight = true) {
    this.chosen = index;
    if (bringsIntoSight && index >= 0) this.#wanted = index;
    this.#draw();
  }

  toEnd() {
    this.#wantsEnd = true;
    this.#draw();
  }

  /**
   * Keys that move through the rows.
   * @param {(item: T, index: number) => void} pick
   * @returns {Record<string, () => void>}
   */
  keys(pick) {
    const by = (/** @type {number} */ distance) => () => {
      const index = Math.max(Math.min(this.chosen + distance, this.items.length - 1), 0);
      if (index < this.items.length) pick(this.items[index], index);
    };
    return {ArrowDown: by(1), j: by(1), ArrowUp: by(-1), k: by(-1), PageDown: by(15), PageUp: by(-15), Home: by(-Infinity), End: by(Infinity)};
  }

  /** @param {number} height */
  #scrollToWanted(height) {
    const {scrollTop, clientHeight} = this.element;
    const top = this.#wanted * height;
    const margin = Math.min(2 * height, (clientHeight - height) / 2);
    const isFar = top < scrollTop - clientHeight || top > scrollTop + 2 * clientHeight;
    this.element.scrollTop = isFar ? top - clientHeight / 2 : Math.min(Math.max(scrollTop, top + height + margin - clientHeight), top - margin);
  }

  #draw() {
    if (this.element.clientHeight === 0) return;
    const height = parseFloat(getComputedStyle(this.element).getPropertyValue('--row'));
    this.#space.style.height = `${this.items.length * height}px`;
    if (this.#wanted >= 0) this.#scrollToWanted(height);
    if (this.#wantsEnd) this.element.scrollTop = this.items.length * height;
    this.#wanted = -1;
    this.#wantsEnd = false;
    const {scrollTop, clientHeight} = this.element;
    this.onSight?.(Math.floor(scrollTop / height), Math.ceil((scrollTop + clientHeight) / height));
    const first = Math.max(Math.floor(scrollTop / height) - ROWS_BEYOND_SIGHT, 0);
    const end = Math.min(Math.ceil((scrollTop + clientHeight) / height) + ROWS_BEYOND_SIGHT, this.items.length);
    for (const [index, row] of this.#drawn) {
      if (index >= first && index < end) continue;
      if (row.contains(document.activeElement)) this.element.focus({preventScroll: true});
      row.remove();
      this.#drawn.delete(index);
    }
    for (let index = end - 1; index >= first; --index) {
      const row = this.#drawn.get(index) ?? this.#add(index);
      const [top, isChosen] = [`${index * height}px`, `${index === this.chosen}`];
      if (row.style.top !== top) row.style.top = top;
      if (row.ariaSelected !== isChosen) row.ariaSelected = isChosen;
    }
  }

  /** @param {number} index */
  #add(index) {
    const row = Object.assign(this.#view(this.items[index], index), {role: 'option', tabIndex: -1});
    row.classList.add('row');
    this.#drawn.set(index, row);
    return this.#space.insertBefore(row, this.#drawn.get(index + 1) ?? null);
  }
}
