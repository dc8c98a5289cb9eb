// Mods work out where Claude Code would keep the session's transcript. modrail keeps it elsewhere.

/** @typedef {(method: string, args: any[]) => Promise<any>} Call */

const TAKES_PATHS = /^(fs\.(read|stat|exists|copy)|process\.(run|spawn))$/;
// People have folders called projects too. In Claude Code's, each name is made from an absolute path.
const FOLDER = String.raw`(?:(?<=\.claude|CLAUDE_CONFIG_DIR\}?)/projects/|/projects/(?=-))[^/]+`;
const ENDING = String.raw`${FOLDER}/([^/\s"']+)\.jsonl`;
const HAS_ENDING = new RegExp(ENDING);
// In a command line, a space before a slash, a tilde or a variable ends the word before the path.
const PATH = new RegExp(
  String.raw`(?<![^\s"'=])(?:~|\$\{?\w+\}?)?(?:/(?:[^\s"']| (?![/~$"'])){0,1000}?)?${ENDING}(?![\w.])`,
  'g',
);

/** @type {(id: string) => string} */
const sessionOf = (id) => id.replace(/-cleared-\d+$/, '');

/**
 * The call's arguments, with each of its paths or its program's words changed.
 * @param {any[]} args
 * @param {(word: any) => unknown} change
 */
function withWords([first, ...rest], change) {
  if (Array.isArray(first?.argv)) return [{...first, argv: first.argv.map(change)}, ...rest];
  return [Array.isArray(first) ? first.map(change) : change(first), ...rest];
}

/**
 * Within a command line, and outside its quotes, the path must stay one word.
 * @param {string} path
 * @param {string} before What the word has in front of it.
 */
function quotedAfter(before, path) {
  const isBare = /\s/.test(before) && !/["']/.test(before.replace(/\\.|'[^']*'|"[^"]*"/g, ''));
  return isBare && /[^\w/.-]/.test(path) ? `'${path.replaceAll("'", `'\\''`)}'` : path;
}

/** @type {(method: string, args: any[]) => boolean} */
export const mayNameTranscript = (method, [first]) =>
  TAKES_PATHS.test(method) && HAS_ENDING.test(`${first?.argv ?? first}`);

/** @type {(call: Call, args: any[]) => Promise<any[]>} */
export async function withOwnTranscript(call, args) {
  const session = sessionOf(await call('session.id', []));
  const {transcriptPath} = await call('session.info', []);
  /** @type {(path: string, id: string, place: number, word: string) => string} */
  const own = (path, id, place, word) =>
    sessionOf(id) === session ? quotedAfter(word.slice(0, place), transcriptPath) : path;
  return withWords(args, (word) => (typeof word === 'string' ? word.replace(PATH, own) : word));
}

/** @type {(path: string) => boolean} */
const holdsProjects = (path) =>
  path.endsWith('/.claude/projects') || path === `${process.env.CLAUDE_CONFIG_DIR}/projects`;

/** @type {(path: string) => string} */
const parentOf = (path) => path.slice(0, path.lastIndexOf('/'));

/** @type {(method: string, args: any[]) => boolean} Either all of them, or the sessions of one. */
export const listsProjects = (method, [path]) =>
  method === 'fs.list' && [`${path}`, parentOf(`${path}`)].some(holdsProjects);

/** @type {(call: Call, path: string) => Promise<{name: string} | undefined>} */
async function ownEntryIn(call, path) {
  const project = (await call('session.root', [])).replace(/[^a-zA-Z0-9]/g, '-');
  const folder = {name: project, kind: 'dir', size: 0, mtimeMs: 0, isLink: false};
  if (holdsProjects(path)) return folder;
  if (!path.endsWith(`/${project}`)) return undefined;
  const {transcriptPath} = await call('session.info', []);
  const file = await call('fs.stat', [transcriptPath]).catch(() => undefined);
  const name = `${await call('session.id', [])}.jsonl`;
  return file && {...folder, name, kind: 'file', size: file.size, mtimeMs: file.mtimeMs};
}

/** @type {(call: Call, args: any[]) => Promise<unknown[]>} The session's own is always among them. */
export async function listProjects(call, args) {
  const own = await ownEntryIn(call, `${args[0]}`);
  if (!own) return call('fs.list', args);
  /** @type {{name: string}[]} */
  const entries = await call('fs.list', args).catch((error) =>
    error.code === 'ENOENT' ? [] : Promise.reject(error),
  );
  return entries.some((entry) => entry.name === own.name) ? entries : [...entries, own];
}
