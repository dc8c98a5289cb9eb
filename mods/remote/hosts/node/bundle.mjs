// Loads a module as Claude Code would: TypeScript, JSX, its imports and the globals that it expects.

import {spawnSync} from 'node:child_process';
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import {createRequire} from 'node:module';
import {tmpdir} from 'node:os';
import {dirname, join, resolve} from 'node:path';
import {fileURLToPath, pathToFileURL} from 'node:url';

import {addGlobals} from './globals.mjs';
import {Sources} from './sources.mjs';

const HELPERS = fileURLToPath(new URL('claude-code.mjs', import.meta.url));
const KIT = fileURLToPath(new URL('claude-code-testing.mjs', import.meta.url));
const META = '__modrailImportMeta';
const ESBUILD_WANTED = '0.25';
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
      `--define:import.meta=${META}`,
      // A package.json may say that files have no side effects, which Claude Code does not heed.
      '--ignore-annotations',
      ...more,
    ],
    {cwd: dirname(file)},
  );
  return built.status === 0 ? '' : `it does not compile:\n${built.error ?? built.stderr}`.trim();
}

/**
 * As a function if it can be one, since that costs next to nothing to call again.
 * @param {string} esbuild
 * @param {string} file
 * @param {string[]} more
 */
function compileInAnyForm(esbuild, file, more) {
  const complaint = compile(esbuild, file, [
    ...more,
    '--format=cjs',
    `--banner:js=module.exports = (module, exports, require, __filename, __dirname) => {'use strict';`,
    '--footer:js=};',
  ]);
  if (!/top-level await/i.test(complaint)) return {complaint, isFunction: true};
  const url = JSON.stringify(pathToFileURL(file));
  const banner = `--banner:js=const require = (await import("node:module")).createRequire(${url});`;
  return {complaint: compile(esbuild, file, [...more, '--format=esm', banner]), isFunction: false};
}

/**
 * Gives each file its own `import.meta`. The compiler begins a file's code with its name.
 * @param {string} text
 * @param {string} entry
 * @param {Record<string, unknown>} inputs
 */
function withMetaOfEachFile(text, entry, inputs) {
  const folder = realpathSync(dirname(entry));
  let file = entry;
  return text.replace(new RegExp(`^// (.+)$|${META}`, 'gm'), (found, name) => {
    if (name && Object.hasOwn(inputs, name)) {
      const real = resolve(folder, name);
      file = real === realpathSync(entry) ? entry : real;
    }
    if (name) return found;
    const dir = dirname(file);
    return `(${JSON.stringify({url: pathToFileURL(file), dir, file, dirname: dir, filename: file})})`;
  });
}

/**
 * An old compiler complains of new syntax as of a mistake.
 * @param {string} esbuild
 */
function noteOnAge(esbuild) {
  const version = `${spawnSync(esbuild, ['--version']).stdout ?? ''}`.trim();
  if (!version || version.localeCompare(ESBUILD_WANTED, 'en', {numeric: true}) >= 0) return '';
  return `\nThat was esbuild ${version}. Newer TypeScript needs ${ESBUILD_WANTED} or later, on PATH or in MODRAIL_ESBUILD.`;
}

/**
 * Makes a folder that has both modules, since esbuild 0.17 takes any of two aliases that fit.
 * @param {string} scratch
 */
function packageWithKit(scratch) {
  const folder = join(scratch, 'claude-code');
  mkdirSync(folder);
  symlinkSync(HELPERS, join(folder, 'index.js'));
  symlinkSync(KIT, join(folder, 'testing.js'));
  return folder;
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
  #isTest;

  /** @param {string} file */
  constructor(file, {isTest = false} = {}) {
    this.#isTest = isTest;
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
      if (this.#isTest) places.push(`--alias:claude-code=${packageWithKit(folder)}`);
      let {complaint, isFunction} = compileInAnyForm(esbuild, this.#file, places);
      // Claude Code reads no tsconfig.json, so a published one may ask for what is not there.
      if (complaint) {
        const empty = join(folder, 'tsconfig.json');
        writeFileSync(empty, '{}');
        const without = compileInAnyForm(esbuild, this.#file, [...places, `--tsconfig=${empty}`]);
        if (!without.complaint || /[jt]sconfig|jsx-(dev-)?runtime/.test(complaint)) {
          ({complaint, isFunction} = without);
        }
      }
      if (complaint) throw complaint + noteOnAge(esbuild);
      const {inputs} = JSON.parse(readFileSync(report, 'utf8'));
      this.text = withMetaOfEachFile(readFileSync(output, 'utf8'), this.#file, inputs);
      writeFileSync(output, this.text);
      if (isFunction) this.#evaluate = this.#require(output);
      delete this.#require.cache[realpathSync(output)];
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
