// The frames of one opening of a session, in a process that may serve others after it.

import {executionAsyncResource} from 'node:async_hooks';

import {deferredTools} from './additions.mjs';
import {Frame, running} from './frame.mjs';
import {orderKeepers} from './key-order.mjs';
import {storeMethods} from './store.mjs';
import {listProjects, listsProjects, mayNameTranscript, withOwnTranscript} from './transcript-path.mjs';

const REGISTERS = /^(tool|command|agent)\.register$/;

// Has the engine call `next` and take its answer, which spares a round trip.
const PASS = Object.freeze({$next: {}});

/**
 * Whether the hook's text keeps nothing that `next` gives it. It may still wait for it.
 * @param {Function} hook
 */
export function keepsNoAnswer(hook) {
  const [head, name] = /^[^(]*\([\w$]+, [\w$]+, (\w+)\)/.exec(`${hook}`) ?? [];
  const kept = new RegExp(`(?<!(?:return|=>|[?:]) )\\b${name}\\b(?!\\.)`);
  return head !== undefined && !kept.test(`${hook}`.slice(head.length));
}

export class OpeningFrame extends Frame {
  mayPass = false;
  mayAddHooks = false;
  /** @type {import('./cards.mjs').CardWatch | undefined} */
  cards;
  /** @type {unknown} */
  #returned;
  #opening;

  /**
   * @param {number} id
   * @param {boolean} ofTimer
   * @param {{isOver: boolean, isPlain: boolean, registrations: Map<string, unknown>, held?: {answer: Promise<unknown>, send: () => void}}} opening
   */
  constructor(id, ofTimer, opening) {
    super(id, ofTimer);
    this.#opening = opening;
  }

  /**
   * @param {string} method
   * @param {object} params
   * @returns {Promise<any>}
   */
  ask(method, params) {
    // The frame's number may be another session's by now.
    if (this.#opening.isOver) return new Promise(() => {});
    this.#opening.held?.send();
    const call = /** @type {{method: string, args: any[]}} */ (params);
    if (method === 'next' || this.ended) this.cards = undefined;
    if (method === 'call' && !this.#opening.isPlain) {
      const serve = () => this.#serve(call.method, call.args);
      return this.cards?.before(call.method, call.args)?.then(serve) ?? serve();
    }
    if (!this.mayPass || method !== 'next' || Object.keys(params).length > 0) {
      return super.ask(method, params);
    }
    return this.#hold(() => super.ask(method, params));
  }

  /**
   * @param {string} method
   * @param {any[]} args
   */
  #serve(method, args) {
    const call = this.#serveAsItIs.bind(this);
    if (listsProjects(method, args)) return listProjects(call, args);
    if (!mayNameTranscript(method, args)) return call(method, args);
    return withOwnTranscript(call, args).then((given) => call(method, given));
  }

  /**
   * @param {string} method
   * @param {any[]} args
   */
  #serveAsItIs(method, args) {
    if (REGISTERS.test(method)) return this.#register(method, args);
    const call = this.#callEngine.bind(this);
    return orderKeepers.get(method)?.(call, method, args) ?? call(method, args);
  }

  /**
   * @param {string} method
   * @param {unknown[]} args
   * @returns {Promise<any>}
   */
  #callEngine(method, args) {
    this.#opening.held?.send();
    const call = (/** @type {string} */ name, /** @type {unknown[]} */ given) =>
      this.#opening.isOver ? new Promise(() => {}) : super.ask('call', {method: name, args: given});
    return storeMethods.get(method)?.(call, args) ?? call(method, args);
  }

  /**
   * Its answer's `dispose` takes it back, unless the name has been registered again since.
   * @param {string} method
   * @param {any[]} args
   */
  async #register(method, args) {
    const registered = await this.#callEngine(method, args);
    const {name, isDeferred} = args[0];
    if (registered.tool) deferredTools[isDeferred === true ? 'add' : 'delete'](registered.tool);
    const place = `${method} ${name}`;
    const {registrations} = this.#opening;
    registrations.set(place, registered);
    const dispose = async () => {
      if (registrations.get(place) !== registered) return;
      registrations.delete(place);
      const frame = /** @type {OpeningFrame} */ (running.getStore() ?? this);
      await frame.#callEngine(method, [{name, description: '', withdraws: true}]);
    };
    return Object.defineProperty(registered, 'dispose', {value: dispose});
  }

  /**
   * Gives what stands for the value that the hook has returned.
   * @param {unknown} returned
   */
  take(returned) {
    this.#returned = returned;
    if (returned === undefined || returned !== this.#opening.held?.answer) return returned;
    this.#opening.held = undefined;
    return PASS;
  }

  /**
   * Keeps a request back for two microtasks. If an async function returns its promise, `then` is
   * called within that time, in the name of that function's own promise.
   * @param {() => Promise<unknown>} request
   */
  #hold(request) {
    const opening = this.#opening;
    let send = () => {};
    const answer = new Promise((resolve) => {
      send = () => {
        if (opening.held?.answer !== answer) return;
        opening.held = undefined;
        resolve(request());
      };
    });
    opening.held = {answer, send};
    Promise.resolve().then().then(send);
    /** @type {(fulfil: any, reject: any) => unknown} */
    const then = (fulfil, reject) => {
      const isReturned = opening.held?.answer === answer && executionAsyncResource() === this.#returned;
      if (!isReturned) return Promise.prototype.then.call(answer, fulfil, reject);
      opening.held = undefined;
      return fulfil(PASS);
    };
    return Object.assign(answer, {then});
  }
}
