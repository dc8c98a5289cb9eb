// Numbers and times as people read them.

const NUMBER = new Intl.NumberFormat('en');
const COMPACT = new Intl.NumberFormat('en', {notation: 'compact', maximumFractionDigits: 1});
const DAY = new Intl.DateTimeFormat(undefined, {dateStyle: 'medium'});
const MOMENT = new Intl.DateTimeFormat(undefined, {dateStyle: 'medium', timeStyle: 'short'});

/** @param {number} value */
export const number = (value) => NUMBER.format(value);

/** @param {number} value */
export const compact = (value) => COMPACT.format(value);

/**
 * @param {number} value
 * @param {string} noun
 * @param {string} [plural]
 */
export function count(value, noun, plural = `${noun}s`) {
  return `${number(value)} ${value === 1 ? noun : plural}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59950) return `${Number((ms / 1000).toFixed(1))} s`;
  const both = (/** @type {number} */ value, /** @type {string} */ large, /** @type {string} */ small) =>
    `${Math.floor(value / 60)} ${large}${value % 60 ? ` ${value % 60} ${small}` : ''}`;
  const seconds = Math.round(ms / 1000);
  return seconds < 3600 ? both(seconds, 'min', 's') : both(Math.round(seconds / 60), 'h', 'min');
}

/** @param {number} usd */
export function money(usd) {
  if (usd > 0 && usd < 0.00005) return '<$0.0001';
  return `$${usd.toFixed(usd === 0 || usd >= 1 ? 2 : 4)}`;
}

/** @param {number | string} time In milliseconds, or in RFC 3339. */
export function moment(time) {
  return MOMENT.format(new Date(time));
}

/** @param {number | string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time).getTime()) / 60000);
  if (minutes < 0 || minutes >= 24 * 60) return DAY.format(new Date(time));
  if (minutes === 0) return 'just now';
  return minutes < 60 ? `${minutes} min ago` : `${Math.floor(minutes / 60)} h ago`;
}

/**
 * A test of whether a text has all the words of `filter`, in any order and any case.
 * @param {string} filter
 */
export function matcher(filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return (/** @type {string} */ lowerCaseText) => words.every((word) => lowerCaseText.includes(word));
}
