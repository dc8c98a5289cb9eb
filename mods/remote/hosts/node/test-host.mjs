// Runs the tests of one file for `modrail mod test`. Its argument is the path of esbuild.

import {readFileSync} from 'node:fs';
import {basename} from 'node:path';

import {Bundle} from './bundle.mjs';
import {serve} from './peer.mjs';
import {copied, TIERS} from './test-chain.mjs';
import {expect} from './test-expect.mjs';
import {mock, settle} from './test-mock.mjs';
import {Stage} from './test-stage.mjs';

const KIT = 'claude-code/testing';
const NOTES_MAX = 10;
const TYPES_OF_OPTIONS = ['number', 'boolean'];

/**
 * @typedef {{name: string, root: string, file: string, options: object, declared: Record<string, any>}} Mod
 * @typedef {{name: string, timeoutMs: number, options?: object, plugins?: any[], body: Function}} Test
 */

/** @type {Test[]} */
const tests = [];
/** @type {string[]} */
const groups = [];
/** @type {(Mod & {bundle: Bundle})[]} */
const mods = [];
/** @type {unknown[]} */
const unhandled = [];
let tierOfMods = 'user';

const kit = {
  expect,
  mock,
  /** @type {(name: string, body: () => void) => void} */
  describe(name, body) {
    groups.push(name);
    body();
    groups.pop();
  },
  /** @type {(name: string, ...rest: any[]) => void} */
  test(name, ...rest) {
    const [body, options] = rest.reverse();
    if (typeof body !== 'function') throw new TypeError(`test("${name}") needs a function`);
    tests.push({
      ...options,
      name: [...groups, name].join(' > '),
      timeoutMs: options?.timeoutMs ?? 5000,
      body,
    });
  },
  /** @param {string} tier */
  tier(tier) {
    if (!TIERS.includes(tier)) throw new TypeError(`there is no tier "${tier}"`);
    tierOfMods = tier;
  },
};

/**
 * The message, with the innermost place that is the mod's or the test's own.
 * @param {unknown} error
 */
function describe(error) {
  if (!(error instanceof Error)) return String(error);
  const own = new URL('.', import.meta.url);
  const places = [
    ...(error.stack ?? '').matchAll(/^ +at (?:.*?\(|async )?((?:file:)?\/.*):(\d+):\d+\)?$/gm),
  ];
  const place = places.find(([, file]) => !file.startsWith(own.href));
  return `${error.message}${place ? ` (${basename(place[1])}:${place[2]})` : ''}`;
}

/**
 * Gives the file's tests, or nothing if it is written for another runner.
 * @param {{file: string, mods: Mod[]}} params
 */
async function load({file, mods: given}) {
  const bundle = new Bundle(file, {isTest: true});
  try {
    await bundle.build(process.argv[2]);
  } catch (complaint) {
    if (readFileSync(file, 'utf8').includes(KIT)) throw complaint;
  }
  if (!bundle.text.includes('modrail.testing')) return undefined;
  for (const mod of given) {
    mods.push({...mod, bundle: new Bundle(mod.file)});
    await mods.at(-1)?.bundle.build(process.argv[2]);
  }
  await bundle.instantiate();
  return tests.map(({name, timeoutMs}) => ({name, timeoutMs}));
}

/**
 * @param {Record<string, any>} options
 * @param {Mod['declared']} declared The manifest's `userConfig`.
 */
function checked(options, declared) {
  for (const [key, {type, required, min, max}] of Object.entries(declared)) {
    const value = options[key] ?? '';
    if (value === '' && required) throw new Error(`the option ${key} is required`);
    if (value === '' || !TYPES_OF_OPTIONS.includes(type)) continue;
    if (typeof value !== type) throw new Error(`the option ${key} must be a ${type}`);
    if (value < min || value > max) throw new Error(`the option ${key} is out of its range`);
  }
  return copied(options, true);
}

/**
 * Each has variables of its own, and registers at the test's first call on `$`.
 * @param {Test} test
 */
async function pluginsFor(test) {
  const plugins = [];
  for (const {name, root, file, options, declared, bundle} of mods) {
    const module = await bundle.instantiate();
    const register = module.register ?? module.default?.register ?? module.default ?? module;
    if (typeof register !== 'function')
      throw `${basename(file)} exports no function called register`;
    const withOptions = (/** @type {unknown} */ on) =>
      register(on, checked({...options, ...test.options}, declared));
    plugins.push({name, root, tier: tierOfMods, register: withOptions});
  }
  for (const {name, tier = 'user', register} of test.plugins ?? []) {
    plugins.push({
      name,
      root: process.cwd(),
      tier,
      register: (/** @type {unknown} */ on) => register(on, {}),
    });
  }
  return plugins;
}

/**
 * Gives what the test threw, if anything.
 * @param {Test} test
 * @param {Stage} stage
 */
async function play({body, timeoutMs}, stage) {
  let timer;
  const limit = new Promise((_, reject) => {
    timer = setTimeout(reject, timeoutMs, `it did not end within ${timeoutMs} ms`);
  });
  try {
    await Promise.race([body(stage.engine, stage.on), limit]);
    return [];
  } catch (error) {
    return [describe(error)];
  } finally {
    clearTimeout(timer);
    await settle();
    stage.close();
  }
}

/** @param {{index: number}} params */
async function run({index}) {
  const stage = new Stage(await pluginsFor(tests[index]), process.cwd());
  const problems = await play(tests[index], stage);
  for (const error of unhandled.splice(0))
    problems.push(`nothing handled a rejection: ${describe(error)}`);
  if (stage.skipped) return {skipped: stage.skipped};
  if (problems.length === 0 && !stage.failedHooks.some((each) => each.failsTheTest)) return {};
  const notes = new Set(
    stage.failedHooks.map(({where, error}) => `${where} failed: ${describe(error)}`),
  );
  return {problems: [...problems, ...[...notes].slice(0, NOTES_MAX)]};
}

Reflect.set(globalThis, Symbol.for('modrail.testing'), kit);
process.on('unhandledRejection', (error) => unhandled.push(error));
process.on('uncaughtException', (error) => unhandled.push(error));
serve({load, run}, describe);
