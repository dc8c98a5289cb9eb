// Asks the server. A written file has no server, and holds its answers by their targets.
import {queryText} from './router.js';

/** @type {{session: string, compare: string, answers?: Record<string, any>} & Record<string, any>} */
export const boot = JSON.parse(document.getElementById('boot')?.textContent ?? '');

/** Whether this is a file from `--html`, in which nothing can be changed. */
export const isFile = Boolean(boot.answers);

/** Its message is fit to show. `status` is the HTTP status, or 0 if there was no answer. */
export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} target
 * @param {RequestInit} options
 */
async function ask(target, options) {
  let response, text;
  try {
    response = await fetch(target, {cache: 'no-store', ...options});
    text = await response.text();
  } catch (error) {
    if (options.signal?.aborted) throw error;
    throw new ApiError('What is shown may be out of date, since modrail debug does not answer.', 0);
  }
  if (!response.ok) throw new ApiError(text.trim() || `The server answered with the status ${response.status}.`, response.status);
  return JSON.parse(text);
}

/**
 * @param {string} path Without a first slash.
 * @param {import('./router.js').Query} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function get(path, query = {}, signal = undefined) {
  // The browser would take such a part of a path for a step to another address.
  if (/\/\.\.?(\/|$)/.test(path)) throw new ApiError('There is no such session.', 404);
  const target = path + queryText(query);
  if (!boot.answers) return ask(target, {signal});
  if (Object.hasOwn(boot.answers, target)) return boot.answers[target];
  throw new ApiError('This file does not hold that. To see the whole log, run modrail debug.', 404);
}

/**
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function post(path, body, signal = undefined) {
  if (isFile) throw new ApiError('This file is read-only. To change anything, run modrail debug.', 405);
  return ask(path, {method: 'POST', headers: {'content-type': 'application/json'}, body: JSON.stringify(body), signal});
}

/** @param {unknown} error */
export function errorInWords(error) {
  const message = error instanceof Error ? error.message : `${error}`;
  if (error instanceof Error && !(error instanceof ApiError) && error.name !== 'Error') return `The page could not show this, because of a fault of its own: ${message}`;
  return /^[a-z]+ /.test(message) ? message[0].toUpperCase() + message.slice(1) : message;
}
