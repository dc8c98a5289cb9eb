// Changes to text, as numbered lines that were removed and added.
import {diffWordsWithSpace, parsePatch, structuredPatch} from 'diff';
import {h} from '../dom.js';
import {highlightLines, languageOf} from './code.js';
import {partList} from './list.js';
import './diff.css';

/**
 * @typedef {import('diff').Hunk} Hunk
 * @typedef {{sign: string, text: string, before?: number, after?: number, partner?: Line}} Line
 * @typedef {{path?: string, numbered?: boolean}} Options `path` gives the language.
 */

// Finding the least change takes the product of the lengths at worst.
const COMPARED_LINES_PRODUCT_MAX = 2000000;
const COMPARED_LINE_MAX = 400;
const KINDS = new Map([['+', 'added'], ['-', 'removed'], [' ', 'same']]);

/**
 * Where as many lines are added as were removed, each is taken for a new form of the other.
 * @param {Line[]} lines
 */
function pairUp(lines) {
  for (const {0: run, 1: removed, index} of lines.map((line) => line.sign).join('').matchAll(/(-+)\+*/g)) {
    if (run.length !== 2 * removed.length) continue;
    for (let i = index; i < index + removed.length; ++i) [lines[i].partner, lines[i + removed.length].partner] = [lines[i + removed.length], lines[i]];
  }
  return lines;
}

/** @param {Hunk} hunk */
function linesOf({oldStart: before, newStart: after, lines}) {
  return pairUp(lines.map((line) => {
    const sign = line[0] ?? ' ';
    return {sign, text: line.slice(1), before: ' -'.includes(sign) ? before++ : undefined, after: ' +'.includes(sign) ? after++ : undefined};
  }));
}

/**
 * @param {Line} line
 * @param {string} language
 */
function textOf({sign, text, partner}, language) {
  if (!KINDS.has(sign)) return [text];
  if (partner && text.length + partner.text.length < COMPARED_LINE_MAX) {
    const parts = (sign === '-' ? diffWordsWithSpace(text, partner.text) : diffWordsWithSpace(partner.text, text)).filter((part) => !(sign === '-' ? part.added : part.removed));
    const kept = parts.reduce((sum, part) => sum + (part.added || part.removed ? 0 : part.value.trim().length), 0);
    if (3 * kept > text.trim().length) return parts.map((part) => (part.added || part.removed ? h('mark', part.value) : part.value));
  }
  return highlightLines(text, language)[0];
}

/**
 * @param {Hunk[]} hunks
 * @param {Options} options
 */
function hunksView(hunks, {path = '', numbered = true}) {
  if (hunks.length === 0) return h('p.faint', 'No line differs.');
  /** @type {Line[]} */
  const lines = hunks.flatMap((hunk, index) => [...(index > 0 ? [{sign: '⋯', text: ''}] : []), ...linesOf(hunk)]);
  return h(numbered ? 'div.diff.numbered' : 'div.diff', partList(lines, (line) =>
    h(`div.diff-line.${KINDS.get(line.sign) ?? 'between'}`, numbered && [h('span.number', line.before), h('span.number', line.after)],
      h('span.sign', line.sign), h('span.text', textOf(line, languageOf(path)))), 120));
}

/**
 * @param {string} before
 * @param {string} after
 * @param {Options} [options] Pass `numbered: false` for texts that are parts of a file.
 */
export function diffOfTexts(before, after, options = {}) {
  const [left, right] = [before, after].map((text) => (text ? text.replace(/\n$/, '').split('\n') : []));
  const isWhole = options.numbered !== false;
  if (left.length === 0 || right.length === 0 || left.length * right.length > COMPARED_LINES_PRODUCT_MAX) {
    const lines = [...left.map((line) => `-${line}`), ...right.map((line) => `+${line}`)];
    return hunksView(lines.length > 0 ? [{oldStart: 1, newStart: 1, lines}] : [], options);
  }
  const end = isWhole || (before.endsWith('\n') && after.endsWith('\n')) ? '' : '\n';
  return hunksView(structuredPatch('', '', before + end, after + end, '', '', {context: isWhole ? 3 : 8}).hunks, options);
}

/**
 * @param {string} hunks Those of one file, from a unified patch. The parser takes stray control characters for the ends of lines.
 * @param {string} path
 */
export function diffOfHunks(hunks, path) {
  return hunksView(parsePatch(`--- a\n+++ b\n${hunks}`)[0].hunks, {path});
}
