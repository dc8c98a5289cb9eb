// Makes elements. Text goes in as text nodes and never as markup, which the page's policy forbids.

/**
 * @typedef {Record<string, any>} Fields
 * @typedef {Node | string | number | false | null | undefined} Child
 */

// eslint-disable-next-line no-control-regex -- They are what it is for.
const MISLEADING = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/**
 * Spells out the characters that match. By default those are the controls, and the marks that turn the text after them around.
 * @param {string} text
 */
export function legible(text, characters = MISLEADING) {
  return text.replace(characters, (each) => `\\u{${each.codePointAt(0)?.toString(16)}}`);
}

/**
 * @param {string} name A tag, and classes after dots.
 * @param {...(Child | Child[])} children
 */
export function h(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, ...children);
}

/**
 * Replaces the children. Those that are false, null, undefined or empty are left out, and text is made legible.
 * @template {Element} T
 * @param {T} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : legible(`${child}`));
  }
  return element;
}

/**
 * Sets properties, such as `title` or `onclick`.
 * @template {Element} T
 * @param {T} element
 * @param {Partial<T>} properties
 * @returns {T}
 */
export function set(element, properties) {
  return Object.assign(element, properties);
}

/**
 * @param {string} address
 * @param {...(Child | Child[])} children
 */
export function link(address, ...children) {
  return fill(set(document.createElement('a'), {href: address}), ...children);
}

/**
 * @param {Child} label
 * @param {() => unknown} act
 * @param {string} [className] `primary`, `danger` or `quiet`.
 */
export function button(label, act, className = '') {
  return fill(set(document.createElement('button'), {type: 'button', className, onclick: () => void act()}), label);
}

/**
 * The key `/` leads to a view's first such box.
 * @param {string} label
 * @param {string} value
 * @param {(value: string) => void} changed
 */
export function searchBox(label, value, changed) {
  const input = set(document.createElement('input'), {type: 'search', placeholder: label, ariaLabel: label, value, spellcheck: false});
  input.oninput = () => changed(input.value);
  return input;
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} changed
 */
export function checkBox(label, checked, changed) {
  const input = set(document.createElement('input'), {type: 'checkbox', checked});
  input.onchange = () => changed(input.checked);
  return h('label.check', input, label);
}

/**
 * A part that is closed at first, and is only made when it is opened.
 * @param {Child | Child[]} summary
 * @param {() => Child | Child[]} content
 * @param {boolean} [open]
 */
export function fold(summary, content, open = false) {
  const details = fill(set(document.createElement('details'), {open}), h('summary', summary));
  const make = () => details.open && details.children.length === 1 && details.append(h('div.folded', content()));
  details.ontoggle = make;
  make();
  return details;
}

/**
 * @param {Child} text
 * @param {string} [tone] `good`, `bad`, `warn` or `accent`.
 */
export function badge(text, tone = '') {
  return h(`span.badge.${tone}`, text);
}
