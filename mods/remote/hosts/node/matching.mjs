// Patterns and matchers, for the hooks that the engine does not choose itself.

/** @type {(pattern: string, event: string) => boolean} */
export function covers(pattern, event) {
  if (pattern.startsWith('!')) return !covers(pattern.slice(1), event);
  return pattern.endsWith('*') ? event.startsWith(pattern.slice(0, -1)) : event === pattern;
}

/**
 * A regex is one as it was written, or as it is sent to the engine.
 * @type {(matcher: any, value: any) => boolean}
 */
export function matches(matcher, value) {
  if (Array.isArray(value)) return value.some((each) => matches(matcher, each));
  if (Array.isArray(matcher)) return matcher.some((each) => matches(each, value));
  if (typeof matcher !== 'object' || matcher === null) return matcher === value;
  const regex = '$regex' in matcher ? new RegExp(matcher.$regex, matcher.flags) : matcher;
  if (regex instanceof RegExp) return value !== undefined && `${value}`.search(regex) >= 0;
  return Object.entries(matcher).every(([key, each]) => matches(each, value?.[key]));
}
