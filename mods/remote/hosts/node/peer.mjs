// JSON-RPC with the engine, on the descriptors 3 and 4. The mod has the usual streams to itself.

import {writeSync} from 'node:fs';
import {Socket} from 'node:net';

import {takeTimes} from './readings.mjs';

const INPUT = 3;
const OUTPUT = 4;
const HALF_A_PAIR = /\\ud[89a-f]/;

/** @type {Map<number, {resolve: (value: unknown) => void, reject: (error: Error) => void}>} */
const waiting = new Map();
let requests = 0;

/** @type {(key: string, value: unknown) => unknown} */
const wellFormed = (_, value) =>
  typeof value === 'string' ? Buffer.from(value).toString() : value;

/** @param {object} members */
function send(members) {
  // The log must have them before anything that follows from them. A streamed chunk leaves no record.
  const times = 'id' in members && takeTimes();
  if (times) send({method: 'readings', params: times});
  const message = {jsonrpc: '2.0', ...members};
  let text = JSON.stringify(message);
  if (HALF_A_PAIR.test(text)) text = JSON.stringify(message, wellFormed);
  const bytes = Buffer.from(`${text}\n`);
  for (let sent = 0; sent < bytes.length;) sent += writeSync(OUTPUT, bytes, sent);
}

/**
 * @param {string} method
 * @param {object} params
 * @returns {Promise<any>}
 */
export function request(method, params) {
  return new Promise((resolve, reject) => {
    send({id: ++requests, method, params});
    waiting.set(requests, {resolve, reject});
  });
}

/** @type {(method: string, params: object) => void} */
export const notify = (method, params) => send({method, params});

// What waits for them then waits for good.
export function forgetRequests() {
  waiting.clear();
}

/** @param {{id: number, result?: unknown, error?: {message: string, data?: {code: string}}}} response */
function settle({id, result, error}) {
  const waiter = waiting.get(id);
  waiting.delete(id);
  if (!error) return waiter?.resolve(result ?? undefined);
  const [, errno] = /: (E[A-Z]+)$/.exec(error.message) ?? [];
  const own = error.data?.code;
  const code = own === 'not_found' ? 'ENOENT' : own !== 'refused' && errno ? errno : own;
  waiter?.reject(Object.assign(new Error(error.message), {code}));
}

/**
 * Answers the engine's requests with `methods` until it hangs up.
 * @param {Record<string, (params: any) => unknown>} methods
 * @param {(error: unknown) => string} describe
 */
export function serve(methods, describe) {
  /** @param {{id?: number, method: string, params: unknown}} message */
  async function answer({id, method, params}) {
    try {
      const result = (await methods[method](params)) ?? null;
      if (id !== undefined) send({id, result});
    } catch (error) {
      send({id, error: {code: -32000, message: describe(error)}});
    }
  }

  let rest = '';
  const input = new Socket({fd: INPUT, readable: true, writable: false}).setEncoding('utf8');
  input.on('data', (/** @type {string} */ text) => {
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? '';
    for (const line of lines) {
      const message = JSON.parse(line);
      // Each gets a turn of its own, so that the order of what the mod asks next does not depend on
      // how the messages arrive.
      setImmediate(message.method ? answer : settle, message);
    }
  });
  input.on('close', () => process.exit(0));
}
