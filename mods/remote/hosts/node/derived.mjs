// The methods and options of Claude Code's that are made from the engine's other calls.

/** @typedef {(method: string, args: any[]) => Promise<any>} Call */
/** @typedef {(call: Call, args: any[]) => Promise<any>} Work */
/** @typedef {(call: Call, args: any[]) => Promise<unknown> | undefined} Derivation */

const MAKE_FOLDER = 'mkdir -p -- "$(dirname -- "$2")" &&';
const ERRNO_NAMES = Object.entries({
  ENOENT: 'No such file',
  ENOTEMPTY: 'not empty',
  EISDIR: 'Is a directory|overwrite directory|omitting directory',
  ENOTDIR: 'Not a directory',
  EACCES: 'Permission denied',
  EPERM: 'not permitted',
});

/**
 * @param {Call} call
 * @param {string} script It gets the paths as `$1` and `$2`.
 * @param {unknown[]} paths
 * @param {string} [stdin]
 */
async function onFiles(call, script, paths, stdin) {
  if (!paths.every((path) => typeof path === 'string' && path !== '')) {
    throw new TypeError('a path is a string that is not empty');
  }
  const argv = ['sh', '-c', script, 'sh', ...paths];
  const {exitCode, stderr} = await call('process.run', [argv, {env: {LC_ALL: 'C'}, stdin}]);
  if (exitCode === 0) return;
  const [name] = ERRNO_NAMES.find(([, words]) => new RegExp(words).test(stderr)) ?? ['EIO'];
  throw new Error(`${stderr.trim()}: ${name}`);
}

/** @type {(options: unknown) => void} */
function refuseOptions(options) {
  if (options) throw new TypeError('modrail takes no options here, and acts on none without them');
}

/** @type {Work} */
async function remove(call, [path, options]) {
  refuseOptions(options);
  await onFiles(call, 'rm -d -- "$1"', [path]);
}

/** @type {(program: string) => Work} */
const transfer =
  (program) =>
  async (call, [from, to]) => {
    // Otherwise a missing source would leave new folders behind.
    const source = '{ [ -L "$1" ] || ls -d -- "$1" >/dev/null; } &&';
    await onFiles(call, `${source} ${MAKE_FOLDER} ${program} -T -- "$1" "$2"`, [from, to]);
  };

/** @type {Work} */
async function writeBytes(call, [path, {base64}, options]) {
  refuseOptions(options);
  const padded = Buffer.from(base64, 'base64').toString('base64');
  await onFiles(call, `${MAKE_FOLDER} base64 -d >"$1"`, [path, path], padded);
}

/** @type {(content: any) => string} */
function textOf(content) {
  if (!Array.isArray(content)) return content;
  if (content.every((part) => typeof part.text === 'string')) {
    return content.map((part) => part.text).join('');
  }
  throw new TypeError('model.complete takes only text in modrail');
}

/** @type {(prompt: any) => boolean} */
const isDialogue = (prompt) => Array.isArray(prompt) && prompt.some((part) => part?.role);

/** @type {(messages: {role: string, content: unknown}[]) => string} */
const asOnePrompt = (messages) =>
  messages.length === 1
    ? textOf(messages[0].content)
    : messages.map(({role, content}) => `<${role}>\n${textOf(content)}\n</${role}>`).join('\n');

/** @type {Work} */
async function complete(call, [{from, ...request}]) {
  if (isDialogue(request.prompt)) request.prompt = asOnePrompt(request.prompt);
  if (!from) return call('model.complete', [request]);
  if (from.agentId || from.upTo) throw new TypeError('`from` takes no agentId or upTo in modrail');
  const reply = await call('model.fork', [request]);
  if (reply.reason === 'nothing-to-fork') throw new Error('the model has not replied yet');
  return reply;
}

/**
 * Each gives nothing for a call that the engine serves as it is.
 * @type {Map<string, Derivation>}
 */
export const derivations = new Map(
  /** @type {[string, Derivation][]} */ ([
    ['fs.remove', remove],
    ['fs.rename', transfer('mv')],
    ['fs.copy', transfer('cp')],
    [
      'fs.write',
      (call, args) => (typeof args[1]?.base64 === 'string' ? writeBytes(call, args) : undefined),
    ],
    [
      'model.complete',
      (call, args) =>
        args[0]?.from || isDialogue(args[0]?.prompt) ? complete(call, args) : undefined,
    ],
    [
      'store.get',
      (call, [key, options]) => (options?.isVersioned ? call('store.entry', [key]) : undefined),
    ],
    [
      'store.delete',
      (call, args) =>
        args[1]?.ifVersion === undefined
          ? undefined
          : call('store.delete', args).then((change) => ({...change, isDeleted: change.isSet})),
    ],
    [
      // All state lasts that long here.
      'state.set',
      (call, [ref, value, options]) =>
        options?.lasts ? call('state.set', [ref, value, {ifVersion: options.ifVersion}]) : undefined,
    ],
  ]),
);
