// Text that must be read exactly: a file's name, what is about to be approved, a command to paste.
import {button, h, legible} from '../dom.js';
import {diffOfHunks} from './diff.js';
import './exact.css';

const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/**
 * Spells out the characters that would hide themselves, or turn the text around.
 * @param {string} text
 */
export function spelledOut(text) {
  return legible(text, UNSEEN);
}

/** @param {string} path */
export function pathInWords(path) {
  return spelledOut(path).replaceAll('\n', '\\n');
}

/**
 * Carriage returns are shown only where lines differ in them.
 * @param {string} hunks Those of one file, from a unified patch.
 * @param {string} path
 */
export function hunksView(hunks, path) {
  const isMixed = /(?:^|\n)[-+ ][^\n]*(?<!\r)\n(?!\\)/.test(hunks);
  return diffOfHunks(spelledOut(isMixed ? hunks : hunks.replaceAll('\r\n', '\n')), path);
}

/**
 * A line for a shell, with a button that copies it.
 * @param {string[]} words
 */
export function commandView(words) {
  const line = words.map((word) => (/^[\w./:=@%+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(' ');
  const text = h('pre', line);
  // Where the browser keeps the clipboard from the page, the line is at least selected.
  const copy = button('Copy', () => navigator.clipboard.writeText(line).then(() => (copy.textContent = 'Copied'), () => getSelection()?.selectAllChildren(text)));
  return h('div.command-line', text, copy);
}
