// engine.create: the nouns that a mod adds to `$`.

const CORE = (
  'plugin ui theme model audio mcp session turn prompt tool command config telemetry agent fs ' +
  'store state clock http process settings env wasm shell random compaction'
).split(' ');

// The host's events have these, so a method of such a name could never be called.
const OF_EVENTS = 'classic engine method skill attribution vcs context'.split(' ');

/** @typedef {Map<string, (input: unknown, call: object) => any>} Methods By "NOUN.VERB". */

/**
 * `$` as an object that can be spread, with the host's nouns and those of `methods`.
 * @param {any} host
 * @param {Iterable<string>} methods
 * @returns {Record<string, unknown>}
 */
function builtFrom(host, methods) {
  const nouns = [...CORE, ...[...methods].map((method) => method.split('.')[0])];
  return Object.freeze(Object.fromEntries(nouns.map((noun) => [noun, host[noun]])));
}

/**
 * Runs a hook on engine.create, and notes the methods of the nouns that it adds.
 * @param {Methods} own
 * @param {(host: unknown, e: unknown, next: unknown) => any} hook
 * @param {unknown} host
 * @param {object} e
 * @param {any} next
 * @returns {Promise<{methods: string[], withheld: string[]}>}
 */
export async function createNouns(own, hook, host, e, next) {
  /** @type {string[]} */
  let methods = [];
  let built = builtFrom(host, methods);
  const onward = async (/** @type {object} */ given) => {
    methods = (await next(given)).methods ?? [];
    return (built = builtFrom(host, methods));
  };
  const made = await hook(Object.freeze({}), e, Object.assign(onward, next));
  if (typeof made !== 'object' || made === null) throw new TypeError('it must give $ with its nouns');
  const added = Object.entries(made).filter(([noun, members]) => members !== built[noun]);
  const replaced = added.find(([noun]) => CORE.includes(noun) || OF_EVENTS.includes(noun));
  if (replaced) throw new TypeError(`it replaces $.${replaced[0]}`);
  // Of two mods that add one noun, the inner one keeps it.
  for (const [noun, members] of added.filter(([name]) => !(name in built))) {
    for (const [verb, method] of Object.entries(members ?? {})) {
      if (typeof method === 'function') own.set(`${noun}.${verb}`, method.bind(members));
    }
  }
  return {
    methods: [...new Set([...methods, ...own.keys()])],
    withheld: Object.keys(built).filter((noun) => !(noun in made)),
  };
}

/**
 * The hook on method.run.
 * @param {Methods} own
 * @param {unknown} _
 * @param {{method: string, input: unknown}} e
 * @param {((e: object) => unknown) & {signal?: AbortSignal}} next
 */
export async function serveMethod(own, _, e, next) {
  const method = own.get(e.method);
  if (!method) return next(e);
  try {
    const value = await method(e.input, {signal: next.signal});
    if (!value?.[Symbol.asyncIterator]) return {value};
    return {deny: `$.${e.method} gives a stream, which a mod's method cannot in modrail`};
  } catch (error) {
    return {deny: error instanceof Error ? error.message : String(error)};
  }
}
