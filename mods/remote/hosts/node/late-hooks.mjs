// Hooks that a mod adds within session.start. The bus is fixed by then, so a place is held on it for
// each `on` in the mod's text that `register` has not called.

/**
 * @typedef {(host: any, e: any, next: any) => any} Hook
 * @typedef {{event: string, hook: Hook, recover?: Hook, lateMatcher?: unknown}} Handler
 */

/** @type {Hook} */
export const passOn = (_, e, next) => next(e);

/** @type {Hook} */
export function failAgain(_, __, next) {
  throw next.error.message;
}

/**
 * The events of the places to hold. None, unless a hook on session.start uses `on` or hands it on.
 * @param {string} source The mod's, as it is compiled.
 * @param {Function} register
 * @param {Handler[]} handlers
 */
export function eventsOfLateHooks(source, register, handlers) {
  const [, own = 'on'] = /^[^(]*\((\w+)/.exec(`${register}`) ?? [];
  const uses = new RegExp(`(?<![.\\w$])${own}\\(|(?:\\(|, )${own}[,)]`);
  if (!handlers.some(({event, hook}) => event === 'session.start' && uses.test(`${hook}`))) return [];
  const call = new RegExp(`(?<![.\\w$])(?:on|${own})\\(\\s*"(\\w+\\.[\\w*]+|\\*)",`, 'g');
  const events = [...source.matchAll(call)].map(([, event]) => event);
  for (const {event} of handlers) {
    if (events.includes(event)) events.splice(events.indexOf(event), 1);
  }
  return events;
}

/**
 * Puts the hook in a place that was held, and gives that.
 * @param {Handler[]} handlers
 * @param {{event: string, matcher: unknown, hook: Hook}} late
 */
export function addLateHook(handlers, {event, matcher, hook}) {
  const place = handlers.find((each) => each.event === event && each.hook === passOn);
  if (!place || typeof matcher !== 'object' || Array.isArray(matcher)) {
    throw new Error(`in modrail, session.start cannot add this hook on ${event}; add it in register`);
  }
  return Object.assign(place, {hook, lateMatcher: matcher, mayPass: undefined, traces: undefined});
}
