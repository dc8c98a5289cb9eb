// A long list of items of any height, of which only those near the sight exist.
import {fill, h, set} from '../dom.js';

const CHUNK_ITEMS = 12;
const GUESSED_ITEM_PIXELS = 90;

/**
 * Items come in chunks. One that is far from the sight is an empty box of its last known height.
 * @template T
 */
export class TallList {
  /** @type {T[]} */ #items = [];
  /** @type {HTMLElement[]} */ #chunks = [];
  /** @type {WeakMap<Element, number>} */ #places = new WeakMap();
  /** By the index of a chunk. @type {Map<number, {item: T, version: unknown, element: HTMLElement}[]>} */ #drawn = new Map();
  #column = h('div.column');
  #empty = h('p.empty');
  #view;
  #versionOf;
  #observer;
  #chosen = -1;
  /** What to do once the list is in the page. @type {(() => void) | undefined} */ #pending;
  element = h('div.tall-list', this.#column, this.#empty);

  /**
   * @param {string} label
   * @param {(item: T) => HTMLElement} view
   * @param {(item: T) => unknown} versionOf An item is drawn again when this changes.
   */
  constructor(label, view, versionOf) {
    this.#view = view;
    this.#versionOf = versionOf;
    set(this.element, {tabIndex: 0, role: 'region', ariaLabel: label});
    this.#observer = new IntersectionObserver((changes) => {
      for (const {target, isIntersecting} of changes) {
        const index = this.#places.get(target) ?? -1;
        if (this.#chunks[index] !== target) continue;
        if (isIntersecting) this.#draw(index);
        else this.#drop(index);
      }
    }, {root: this.element, rootMargin: '800px 0px'});
    new ResizeObserver(() => this.#whenShown(this.#pending)).observe(this.element);
  }

  /**
   * @param {T[]} items
   * @param {string} emptyText
   * @param {boolean} staysAtEnd Whether a list that is scrolled to its end stays there as it grows.
   */
  show(items, emptyText, staysAtEnd) {
    const {scrollTop, scrollHeight, clientHeight} = this.element;
    const last = this.#items.length - 1;
    if (items[0] !== this.#items[0] || items[last] !== this.#items[last]) this.#clear();
    this.#items = items;
    fill(this.#empty, emptyText).hidden = items.length > 0;
    while (this.#chunks.length * CHUNK_ITEMS < items.length) this.#addChunk();
    for (const index of [...this.#drawn.keys()]) this.#draw(index);
    if (staysAtEnd && scrollHeight - scrollTop - clientHeight < 40) this.#whenShown(() => this.toEnd());
  }

  toEnd() {
    this.#drawAround(this.#items.length - 1);
    this.element.scrollTop = this.element.scrollHeight;
  }

  /**
   * @param {number} index Or -1 for none.
   * @param {boolean} bringsIntoSight
   */
  choose(index, bringsIntoSight) {
    this.#elementAt(this.#chosen)?.classList.remove('chosen');
    this.#chosen = index;
    this.#elementAt(index)?.classList.add('chosen');
    if (index < 0 || !bringsIntoSight) return;
    // The details may be about to open beside the list, which changes every height.
    queueMicrotask(() => this.#whenShown(() => this.#reveal(index)));
  }

  /** @param {(() => void) | undefined} act */
  #whenShown(act) {
    this.#pending = this.element.clientHeight > 0 ? undefined : act;
    if (!this.#pending) act?.();
  }

  /** @param {number} index */
  #reveal(index) {
    this.#drawAround(index);
    const box = this.#elementAt(index)?.getBoundingClientRect();
    const sight = this.element.getBoundingClientRect();
    if (!box || (box.top >= sight.top && box.top + Math.min(box.height, 120) <= sight.bottom)) return;
    this.element.scrollTop += box.top - sight.top - Math.max((sight.height - box.height) / 3, 8);
  }

  /** @param {number} index */
  #drawAround(index) {
    const chunk = Math.floor(index / CHUNK_ITEMS);
    for (const each of [chunk - 1, chunk, chunk + 1]) if (this.#chunks[each]) this.#draw(each);
  }

  /** @param {number} index */
  #elementAt(index) {
    return this.#drawn.get(Math.floor(index / CHUNK_ITEMS))?.[index % CHUNK_ITEMS]?.element;
  }

  #clear() {
    if (this.#column.contains(document.activeElement)) this.element.focus();
    this.#observer.disconnect();
    this.#chunks = [];
    this.#drawn.clear();
    this.#column.replaceChildren();
  }

  #addChunk() {
    const chunk = this.#column.appendChild(h('div.chunk'));
    chunk.style.height = `${CHUNK_ITEMS * GUESSED_ITEM_PIXELS}px`;
    this.#places.set(chunk, this.#chunks.push(chunk) - 1);
    this.#observer.observe(chunk);
  }

  /** @param {number} index */
  #draw(index) {
    const chunk = this.#chunks[index];
    const earlier = this.#drawn.get(index) ?? [];
    this.#drawn.set(index, this.#items.slice(index * CHUNK_ITEMS, (index + 1) * CHUNK_ITEMS).map((item, place) => {
      const [old, version] = [earlier[place], this.#versionOf(item)];
      if (old?.item === item && old.version === version) return old;
      const element = this.#view(item);
      element.classList.toggle('chosen', index * CHUNK_ITEMS + place === this.#chosen);
      if (old) old.element.replaceWith(element);
      else chunk.append(element);
      return {item, version, element};
    }));
    chunk.style.height = '';
  }

  /** @param {number} index */
  #drop(index) {
    if (!this.#drawn.delete(index)) return;
    const chunk = this.#chunks[index];
    if (chunk.contains(document.activeElement)) this.element.focus({preventScroll: true});
    chunk.style.height = `${chunk.getBoundingClientRect().height}px`;
    chunk.replaceChildren();
  }
}
