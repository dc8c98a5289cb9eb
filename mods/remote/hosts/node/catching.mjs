// A hook's `.catch` after `next`. The engine asks it about a failure before `next`; after that it is
// asked here, where what `next` gave is still at hand.

import {stepStream} from './streams.mjs';

// Any failure refuses an event that carries secrets.
const SEALED = /^(tool\.output|env\.get)$/;

/**
 * @typedef {(host: any, e: any, next: any) => any} Hook
 * @typedef {{event: string, hook: Hook, recover?: Hook}} Handler
 * @typedef {{beneath?: Promise<any>}} Frame
 */

/** @type {(hook: Hook) => boolean} */
export const isGenerator = (hook) => hook.constructor.name === 'AsyncGeneratorFunction';

/**
 * @param {any} next
 * @param {unknown} failure
 * @param {() => unknown} again What stands for another call of `next`.
 */
function nextOfCatch(next, failure, again) {
  const message = failure instanceof Error ? failure.message : String(failure);
  return Object.defineProperties(again, {
    ...Object.getOwnPropertyDescriptors(next),
    to: {value: again},
    called: {value: true},
    error: {value: {kind: 'throw', message, budget: next.budget.ms}},
  });
}

/** @type {(handler: Handler, frame: Frame, describe: (error: unknown) => string) => Hook} */
const catchingAnswer =
  ({event, hook, recover}, frame, describe) =>
  async (host, e, next) => {
    try {
      const answer = await hook(host, e, next);
      if (!frame.beneath || (typeof answer === 'object' && answer !== null)) return answer;
      throw new TypeError('it gave no object; to pass, return next(e)');
    } catch (failure) {
      const {beneath} = frame;
      if (!beneath) throw failure;
      await beneath;
      const answer = await recover?.(host, e, nextOfCatch(next, failure, () => beneath));
      if (answer === undefined) throw failure;
      host.ui.log(`its hook on ${event} failed, and was caught: ${describe(failure)}`, {
        severity: 'warning',
      });
      return answer;
    }
  };

/**
 * The catch's own chunks go on from the hook's. If it has none, or asks `next`, the reply stands.
 * @type {(handler: Handler, frame: Frame) => Hook}
 */
const catchingStep = ({hook, recover}, frame) =>
  async function* (host, e, next) {
    try {
      return yield* hook(host, e, next);
    } catch (failure) {
      if (!frame.beneath) throw failure;
      const whole = await frame.beneath;
      let hasAsked = false;
      const again = () => {
        hasAsked = true;
        return stepStream(Promise.resolve({...whole, chunks: []}));
      };
      const given = recover?.(host, e, nextOfCatch(next, failure, again));
      const own = [];
      for await (const chunk of given?.[Symbol.asyncIterator] ? given : []) own.push(chunk);
      await given;
      if (hasAsked || own.length === 0) throw failure;
      return yield* own;
    }
  };

/**
 * The handler's hook, with its catch for a failure after `next`.
 * @param {Handler} handler
 * @param {string} event
 * @param {Frame} frame
 * @param {(error: unknown) => string} describe
 */
export function withLateCatch(handler, event, frame, describe) {
  if (!handler.recover || SEALED.test(event)) return handler.hook;
  if (!isGenerator(handler.hook)) return catchingAnswer(handler, frame, describe);
  return event === 'turn.step' ? catchingStep(handler, frame) : handler.hook;
}
