// Loads a module as Claude Code would: TypeScript, JSX, its imports and the globals that it expects.

import {spawnSync} from 'node:child_process';
import {mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync} from 'node:fs';
import {createRequire} from 'node:module';
import {tmpdir} from 'node:os';
import {dirname, join} from 'node:path';
import {fileURLToPath, pathToFileURL} from 'node:url';

import {addGlobals} from './globals.mjs';
import {Sources} from './sources.mjs';

const HELPERS = fileURLToPath(new URL('claude-code.mjs', import.meta.url));
const INSTANCES_MAX = 5000;
// Node never frees a module that it has imported.
const IMPORTED_INSTANCES_MAX = 200;

/** @type {<T>(work: (folder: string) => T) => Promise<Awaited<T>>} */
async function inScratchFolder(work) {
  const folder = mkdtempSync(join(tmpdir(), 'modrail-'));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, {recursive: true});
  }
}

/**
 * Gives the compiler's complaint, if it has one.
 * @param {string} esbuild
 * @param {string} file
 * @param {string[]} more
 */
function compile(esbuild, file, more) {
  const built = spawnSync(
    esbuild,
    [
      file,
      '--bundle',
      '--platform=node',
      `--target=node${process.versions.node}`,
      '--log-level=error',
      '--jsx-factory=h',
      '--jsx-fragment=Fragment',
      '--sourcemap=inline',
      '--sources-content=false',
      `--alias:claude-code=${HELPERS}`,
      `--define:import.meta.url=${JSON.stringify(pathToFileURL(file))}`,
      ...more,
    ],
    {cwd: dirname(file)},
  );
  return built.status === 0 ? '' : `it does not compile:\n${built.error ?? built.stderr}`.trim();
}

/** A mod and its imports, compiled once. Each instance of it has variables of its own. */
export class Bundle {
  text = '';
  #instances = 0;
  /** @type {Sources | undefined} */
  #sources;
  /** @type {((...globals: unknown[]) => void) | undefined} */
  #evaluate;
  #require;
  #file;

  /** @param {string} file */
  constructor(file) {
    this.#file = file;
    this.#require = createRequire(file);
  }

  /** @param {string} esbuild */
  build(esbuild) {
    addGlobals();
    return inScratchFolder((folder) => {
      const startedMs = Date.now();
      const [output, report] = [join(folder, 'mod.cjs'), join(folder, 'report.json')];
      const places = [`--outfile=${output}`, `--metafile=${report}`];
      // As a function, which costs next to nothing to call again.
      let complaint = compile(esbuild, this.#file, [
        ...places,
        '--format=cjs',
        `--banner:js=module.exports = (module, exports, require, __filename, __dirname) => {'use strict';`,
        '--footer:js=};',
      ]);
      const isFunction = !complaint;
      if (/top-level await/i.test(complaint)) {
        const url = JSON.stringify(pathToFileURL(this.#file));
        complaint = compile(esbuild, this.#file, [
          ...places,
          '--format=esm',
          `--banner:js=const require = (await import("node:module")).createRequire(${url});`,
        ]);
      }
      if (complaint) throw complaint;
      this.text = readFileSync(output, 'utf8');
      if (isFunction) this.#evaluate = this.#require(output);
      delete this.#require.cache[realpathSync(output)];
      const {inputs} = JSON.parse(readFileSync(report, 'utf8'));
      this.#sources = new Sources(this.#file, inputs, startedMs);
    });
  }

  /** @returns {Promise<any>} What the module exports. */
  async instantiate() {
    this.#instances++;
    if (!this.#evaluate) {
      return inScratchFolder((folder) => {
        writeFileSync(join(folder, 'mod.mjs'), this.text);
        return import(pathToFileURL(join(folder, 'mod.mjs')).href);
      });
    }
    const module = {exports: {}};
    this.#evaluate(module, module.exports, this.#require, this.#file, dirname(this.#file));
    return module.exports;
  }

  /** @param {string} esbuild */
  async isStale(esbuild) {
    if (this.#sources?.haveChanged) return true;
    if (!this.#sources?.hasAliases) return false;
    const again = new Bundle(this.#file);
    await again.build(esbuild);
    return again.text !== this.text;
  }

  get isWornOut() {
    return this.#instances >= (this.#evaluate ? INSTANCES_MAX : IMPORTED_INSTANCES_MAX);
  }
}
