// Tells whether a mod would now be compiled from other files, or from other contents.

import {lstatSync, realpathSync, statSync} from 'node:fs';
import {dirname, isAbsolute, join, resolve} from 'node:path';

const ENDINGS = ['.tsx', '.ts', '.jsx', '.js', '.css', '.json'];
const SETTINGS = ['tsconfig.json', 'jsconfig.json', 'package.json'];
const INSTALLED = '/node_modules/';
const UNSURE = 'unsure'; // It matches no later stamp.

/** @typedef {Record<string, {imports: {path: string, original?: string, external?: boolean}[]}>} Inputs */

/** @param {string} path */
function statusOf(path, read = statSync) {
  try {
    return read(path, {throwIfNoEntry: false});
  } catch {
    return undefined; // A file is in a folder's place, or links go round.
  }
}

/** @type {(path: string) => string[]} */
const withFoldersAbove = (path) =>
  path === '/' ? [path] : [path, ...withFoldersAbove(dirname(path))];

/**
 * What changes with a file's content, or with the folder that a path leads to.
 * @param {string} path
 */
function stampOf(path) {
  const status = statusOf(path);
  if (!status) return 'missing';
  if (status.isDirectory()) return realpathSync.native(path);
  return `${status.dev} ${status.ino} ${status.size} ${status.mtimeMs} ${status.ctimeMs}`;
}

/**
 * Whether the file, or a link on the way to it, may have changed since then.
 * @param {string} path
 * @param {number} sinceMs
 */
function isRecent(path, sinceMs) {
  const ways = withFoldersAbove(path).map((each) => statusOf(each, lstatSync));
  return [statusOf(path), ...ways].some(
    (status) =>
      status &&
      !status.isDirectory() &&
      status.ctimeMs + (status.ctimeMs % 1000 === 0 ? 2000 : 20) >= sinceMs,
  );
}

/**
 * The paths that the compiler tries for an import of `path`.
 * @param {string} path
 */
function candidatesFor(path) {
  const typed = [path.replace(/\.([cm]?)jsx?$/, '.$1ts'), path.replace(/\.jsx?$/, '.tsx')];
  const within = statusOf(path)?.isDirectory()
    ? ['package.json', ...ENDINGS.map((ending) => `index${ending}`)]
    : [];
  return [
    path,
    ...typed,
    ...ENDINGS.map((ending) => path + ending),
    ...within.map((name) => join(path, name)),
  ];
}

export class Sources {
  /** Whether a setting, such as `paths` in tsconfig.json, led an import. No stamp covers that. */
  hasAliases = false;
  /** @type {Set<string>} */
  #paths = new Set();
  #stamps;

  /**
   * @param {string} file The mod's.
   * @param {Inputs} inputs As the compiler reports them.
   * @param {number} startedMs When it began.
   */
  constructor(file, inputs, startedMs) {
    const folder = realpathSync(dirname(file));
    const read = new Set([file]);
    for (const [name, {imports}] of Object.entries(inputs)) {
      const importer = resolve(folder, name);
      // The helpers are the host's own.
      if (importer === realpathSync(new URL('claude-code.mjs', import.meta.url))) continue;
      if (!/^(\(disabled\)|<)/.test(name)) read.add(importer);
      for (const above of withFoldersAbove(dirname(importer))) {
        for (const each of SETTINGS) this.#paths.add(join(above, each));
      }
      for (const {path, original = path, external} of imports) {
        if (!external) this.#addImport(importer, original, resolve(folder, path));
      }
    }
    this.#stamps = [...new Set([...read, ...this.#paths])].map((path) => {
      const stamp = stampOf(path);
      const isUnsure = stamp === 'missing' ? read.has(path) : isRecent(path, startedMs);
      return [path, isUnsure ? UNSURE : stamp];
    });
  }

  get haveChanged() {
    return this.#stamps.some(([path, stamp]) => stampOf(path) !== stamp);
  }

  /**
   * @param {string} importer
   * @param {string} written
   * @param {string} found
   */
  #addImport(importer, written, found) {
    if (written === 'claude-code') return;
    if (isAbsolute(written) || /^\.\.?(\/|$)/.test(written)) {
      if (importer.includes(INSTALLED)) return; // A package is replaced as a whole.
      for (const path of candidatesFor(resolve(dirname(importer), written))) this.#paths.add(path);
      return;
    }
    const name = written.split('/', written.startsWith('@') ? 2 : 1).join('/');
    for (const above of withFoldersAbove(dirname(importer))) {
      this.#paths.add(join(above, INSTALLED, name));
    }
    this.hasAliases ||= !found.includes(INSTALLED) && !importer.includes(INSTALLED);
  }
}
