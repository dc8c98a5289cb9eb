// What a tool printed, with its colours and without its other control sequences.
import {h, legible, set} from '../dom.js';
import {abridged} from './code.js';
import './output.css';

// eslint-disable-next-line no-control-regex -- They are what it is for.
const SEQUENCE = /\x1b(?:\[([0-?]*)[ -/]*([@-~]|$)|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)|[\0-\x08\x0b-\x1a\x1c-\x1f\x7f]/g;
const IMAGE_TYPES = new Set(['image/png', 'image/jpeg', 'image/gif', 'image/webp']);

/** @param {string} text */
export function withoutControls(text) {
  return text.replace(SEQUENCE, '');
}

/**
 * Only the sixteen named colours are kept, since only they can be made legible on both backgrounds.
 * @param {{colour: string, weight: string}} style
 * @param {number[]} codes
 */
function applyCodes(style, codes) {
  for (let i = 0; i < codes.length; ++i) {
    const code = codes[i];
    if ([0, 38, 39].includes(code)) style.colour = '';
    if ([0, 1, 2, 22].includes(code)) style.weight = ['', 'bold', 'faint'][code] ?? '';
    if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) style.colour = `ansi-${code % 10}`;
    if (code === 38 && codes[i + 1] === 5 && codes[i + 2] < 16) style.colour = `ansi-${codes[i + 2] % 8}`;
    if (code === 38 || code === 48) i += codes[i + 1] === 5 ? 2 : 4;
  }
}

/** @param {string} text */
function coloured(text) {
  const block = h('pre.output');
  const style = {colour: '', weight: ''};
  const add = (/** @type {string} */ part) => part && block.append(style.colour || style.weight ? h(`span.${style.colour}.${style.weight}`, part) : legible(part));
  let end = 0;
  for (const match of text.matchAll(SEQUENCE)) {
    add(text.slice(end, match.index));
    end = match.index + match[0].length;
    if (match[0] === '\r' && text[end] !== '\n') add('\n');
    if (match[2] === 'm') applyCodes(style, match[1].split(';').map(Number));
  }
  add(text.slice(end));
  return block;
}

/**
 * @param {string} text
 * @param {number} [linesMax] More are shown on request.
 */
export function outputBlock(text, linesMax = 40) {
  return abridged(text.trimEnd(), coloured, linesMax);
}

/** @param {import('../dom.js').Fields} image A block of content. */
export function imageView({media_type: type, data}) {
  if (!IMAGE_TYPES.has(type) || !data) return h('p.faint', `An image that cannot be shown (${type})`);
  return set(document.createElement('img'), {src: `data:${type};base64,${data}`, alt: 'An image from the log', className: 'picture'});
}
