// What Claude Code has and the bus lacks, made from the events that it has.

import {awaitedWork, frozen} from './frame.mjs';

const LONGEST_WAIT_MS = 30_000;

/** @typedef {(host: any, e: any, next: any) => any} Hook */

/** @type {Set<string>} The tools that the mod has registered with `isDeferred`. */
export const deferredTools = new Set();

/** @type {(source: string) => boolean} */
export const mayDeferTools = (source) =>
  /\btool\.register\(/.test(source) && /(?<!\.)\bisDeferred\b(?!: false)/.test(source);

/** @type {(...args: Parameters<Hook>) => Promise<unknown>} The hook on tool.describe. */
export const placeOwnTool = async (_, e, next) =>
  deferredTools.has(e.tool) ? {isDeferred: true, ...(await next(e))} : next(e);

/**
 * Gives a hook on state.set the value that is about to be replaced.
 * @param {Hook} hook
 * @returns {Hook}
 */
export const withPrevious = (hook) => async (host, e, next) => {
  const {value: previous, version} = await host.state.get({plugin: e.plugin, key: e.key, id: e.id});
  return hook(host, version > 0 ? frozen({...e, previous}) : e, next);
};

/** @type {(...args: Parameters<Hook>) => Promise<unknown>} The first hook on session.end, for `$.session.waitUntil`. */
export async function awaitWork(host, e, next) {
  const mayWait = awaitedWork.size > 0 && e.reason !== 'clear';
  if (mayWait && (await host.session.surfaces()).length === 0) {
    const limit = host.clock.sleep(LONGEST_WAIT_MS).catch(() => {});
    await Promise.race([Promise.all(awaitedWork), limit]);
  }
  return next(e);
}

/** @type {Set<string | undefined>} The agents whose turn a tool's answer has ended. */
export const endedAgents = new Set();

/**
 * Takes `isEnd` out of what a hook on tool.run answers.
 * @param {Hook} hook
 * @returns {Hook}
 */
export const notingEnd = (hook) => async (host, e, next) => {
  const answer = await hook(host, e, next);
  if (answer?.isEnd === undefined) return answer;
  const {isEnd, ...rest} = answer;
  if (isEnd === true && next.origin.plugin === 'engine') endedAgents.add(e.agentId);
  return rest;
};

/** @type {Hook} The first hook on turn.step. An empty reply ends a turn. */
export const endTurn = (_, e, next) =>
  !e.purpose && endedAgents.delete(e.agentId) && e.index > 0 ? {answer: ''} : next(e);
