// Markdown, built from markdown-it's tokens. HTML stays text, and nothing is fetched.
import MarkdownIt from 'markdown-it';
import {h, legible, link, set} from '../dom.js';
import {abridged, codeBlock} from './code.js';
import './markdown.css';

/** @typedef {import('markdown-it').Token} Token */

/** It is made at its first use, by when the first requests are under way. @type {MarkdownIt | undefined} */
let parser;

function newParser() {
  const asWritten = (/** @type {string} */ address) => address;
  // The definition of a link would be shown nowhere, though the model reads it.
  return Object.assign(new MarkdownIt({html: false, breaks: true}).disable('reference'), {normalizeLink: asWritten, normalizeLinkText: asWritten});
}

/** @param {string | null} address */
function outwardLink(address) {
  if (!address || !/^https?:\/\//i.test(address)) return set(h('span.reference'), {title: address ?? ''});
  return set(link(address), {title: address, target: '_blank', rel: 'noopener noreferrer'});
}

/** @param {Token} token */
function opened(token) {
  if (token.type === 'link_open') return outwardLink(token.attrGet('href'));
  const element = h(token.hidden ? 'span' : token.tag);
  const start = token.attrGet('start');
  if (start) element.setAttribute('start', start);
  return element;
}

/** @param {Token} token */
function leaf({type, content, info, children, ...token}) {
  if (type === 'fence' || type === 'code_block') return codeBlock(content.replace(/\n$/, ''), info.trim().split(/\s/)[0].toLowerCase(), 80);
  if (type === 'code_inline') return h('code', content);
  if (type === 'inline') return build(children ?? [], h('span'));
  return ['softbreak', 'hardbreak', 'hr'].includes(type) ? h(token.tag) : legible(content);
}

/**
 * @param {Token[]} tokens
 * @param {HTMLElement} root
 * @returns {HTMLElement}
 */
function build(tokens, root) {
  const open = [root];
  for (const token of tokens) {
    const parent = open[open.length - 1];
    if (token.nesting > 0) open.push(parent.appendChild(opened(token)));
    else if (token.nesting < 0) open.pop();
    else if (token.type === 'image') parent.appendChild(outwardLink(token.attrGet('src'))).append(legible(`[image: ${token.content || 'not loaded'}]`));
    else parent.append(leaf(token));
  }
  return root;
}

/**
 * @param {string} text
 * @param {number} [linesMax] More are shown on request.
 */
export function markdown(text, linesMax = 200) {
  return abridged(text, (part) => build((parser ??= newParser()).parse(part, {}), h('div.markdown')), linesMax);
}
