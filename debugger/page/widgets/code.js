// Highlighted code. Prism only splits the text into tokens; the elements are made here.
import Prism from 'prismjs/components/prism-core.js';
import 'prismjs/components/prism-markup.js';
import 'prismjs/components/prism-css.js';
import 'prismjs/components/prism-clike.js';
import 'prismjs/components/prism-javascript.js';
import 'prismjs/components/prism-typescript.js';
import 'prismjs/components/prism-jsx.js';
import 'prismjs/components/prism-tsx.js';
import 'prismjs/components/prism-json.js';
import 'prismjs/components/prism-bash.js';
import 'prismjs/components/prism-c.js';
import 'prismjs/components/prism-cpp.js';
import 'prismjs/components/prism-csharp.js';
import 'prismjs/components/prism-python.js';
import 'prismjs/components/prism-go.js';
import 'prismjs/components/prism-rust.js';
import 'prismjs/components/prism-java.js';
import 'prismjs/components/prism-kotlin.js';
import 'prismjs/components/prism-ruby.js';
import 'prismjs/components/prism-swift.js';
import 'prismjs/components/prism-sql.js';
import 'prismjs/components/prism-yaml.js';
import 'prismjs/components/prism-toml.js';
import 'prismjs/components/prism-ini.js';
import 'prismjs/components/prism-markdown.js';
import 'prismjs/components/prism-diff.js';
import 'prismjs/components/prism-docker.js';
import 'prismjs/components/prism-makefile.js';
import 'prismjs/components/prism-cmake.js';
import {button, h} from '../dom.js';
import {count} from '../words.js';
import './code.css';

/** @typedef {import('prismjs/components/prism-core.js').Token} Token */

Prism.manual = true;

// Some grammars take quadratic time on long lines, so such text stays plain.
const HIGHLIGHTED_CHARACTERS_MAX = 200000;
const HIGHLIGHTED_LINE_MAX = 2000;
const SHOWN_CHARACTERS_PER_LINE = 100;

const LANGUAGES = new Map(Object.entries({
  mjs: 'js', cjs: 'js', mts: 'ts', jsonl: 'json', ipynb: 'json', zsh: 'sh', console: 'sh', h: 'cpp', hpp: 'cpp', cc: 'cpp',
  'c++': 'cpp', rs: 'rust', htm: 'html', vue: 'html', patch: 'diff', 'cmakelists.txt': 'cmake',
}));

/**
 * The language of a file, by its name.
 * @param {string} path
 */
export function languageOf(path) {
  const name = path.slice(path.lastIndexOf('/') + 1).toLowerCase();
  return LANGUAGES.get(name) ?? name.slice(name.lastIndexOf('.') + 1);
}

/**
 * The highlighted parts of each line.
 * @param {string} text
 * @param {string} language One that is not known gives plain text.
 * @returns {(Node | string)[][]}
 */
export function highlightLines(text, language) {
  const name = LANGUAGES.get(language) ?? language;
  const grammar = Object.hasOwn(Prism.languages, name) && Prism.languages[name];
  const plain = text.split('\n');
  if (typeof grammar !== 'object' || text.length > HIGHLIGHTED_CHARACTERS_MAX || plain.some((line) => line.length > HIGHLIGHTED_LINE_MAX)) return plain.map((line) => [line]);
  /** @type {(Node | string)[][]} */
  const lines = [[]];
  /** @type {(part: Token['content'], kind: string) => void} */
  const add = (part, kind) => {
    if (Array.isArray(part)) return part.forEach((each) => add(each, kind));
    if (typeof part !== 'string') return add(part.content, [part.type, part.alias ?? []].flat().map((each) => `t-${each}`).join(' '));
    part.split('\n').forEach((piece, index) => {
      if (index > 0) lines.push([]);
      if (piece) lines[lines.length - 1].push(kind ? Object.assign(h('span', piece), {className: kind}) : piece);
    });
  };
  add(Prism.tokenize(text, grammar), '');
  return lines;
}

/**
 * The start of a long text, with a button for all of it.
 * @param {string} text
 * @param {(text: string) => HTMLElement} view
 * @param {number} linesMax
 */
export function abridged(text, view, linesMax) {
  const start = text.slice(0, SHOWN_CHARACTERS_PER_LINE * linesMax).split('\n', linesMax).join('\n');
  if (text.length - start.length < 200) return view(text);
  const lines = text.split('\n').length;
  const showAll = () => {
    const all = Object.assign(view(text), {tabIndex: -1});
    part.replaceWith(all);
    all.focus({preventScroll: true});
  };
  const part = h('div.abridged', view(start), button(`Show all ${lines > linesMax ? count(lines, 'line') : count(text.length, 'character')}`, showAll, 'quiet more'));
  return part;
}

/**
 * @param {string} text
 * @param {string} [language]
 * @param {number} [linesMax] More are shown on request.
 */
export function codeBlock(text, language = '', linesMax = 40) {
  return abridged(text, (part) => h('pre.code', highlightLines(part, language).flatMap((line, index) => (index > 0 ? ['\n', ...line] : line))), linesMax);
}

/**
 * @param {unknown} value
 * @param {number} [linesMax]
 */
export function jsonBlock(value, linesMax = 40) {
  return codeBlock(JSON.stringify(value ?? null, null, 2), 'json', linesMax);
}
