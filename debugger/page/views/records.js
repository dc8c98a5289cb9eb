// A session's records, a line for each.
import {checkBox, h, set} from '../dom.js';
import {amend} from '../router.js';
import {isTrouble} from '../session/session.js';
import {listingOf, pick, stage} from '../session/stage.js';
import {RowList} from '../widgets/list.js';
import {withoutControls} from '../widgets/output.js';
import {duration} from '../words.js';
import './records.css';

/**
 * @typedef {import('../session/session.js').Entry} Entry
 * @typedef {import('../session/session.js').Session} Session
 */

/** @type {Record<string, string>} */
const LABEL_TONES = {prompt: 'accent', model: 'accent', steered: 'accent', agent: 'accent', mod: 'warn', hook: 'warn', ask: 'warn', 'goes on': 'warn', approved: 'good'};

/** @param {Entry} entry */
function labelOf(entry) {
  const label = entry.moments[0]?.[0] ?? '';
  return h(`span.cut.${isTrouble(entry) ? 'bad' : LABEL_TONES[label] ?? 'faint'}`, label);
}

/**
 * The server's words are for a terminal, where colour codes are spelled out.
 * @param {Entry} entry
 */
export function wordsOf({type, payload, moments, call}) {
  const text = payload.result?.content?.find((/** @type {{text?: string}} */ part) => part.text)?.text.slice(0, 600);
  if (text?.includes('\x1b')) return `${call?.tool ?? ''}${type === 'tool.finished' ? `, ${duration(payload.duration_ms)}` : ''}: ${withoutControls(text)}`;
  return moments.map(([label, words], index) => (index > 0 ? `${label}: ${words}` : words)).join(' · ') || type;
}

/**
 * A transcript tells of its subagents after all else. Their rows go by the calls that started them.
 * @param {Session} session
 */
function entriesInPlace({entries, calls, isImported}) {
  if (!isImported || calls.agents.size === 0) return entries;
  /** @type {Map<Entry, Entry[]>} */
  const followers = new Map();
  for (const {spawned, finished} of calls.agents.values()) {
    const start = spawned.call?.entries[0];
    if (start && start !== spawned) followers.set(start, [...followers.get(start) ?? [], spawned, ...(finished ? [finished] : [])]);
  }
  const moved = new Set([...followers.values()].flat());
  return entries.flatMap((entry) => (moved.has(entry) ? [] : [entry, ...followers.get(entry) ?? []]));
}

/** @param {import('../views.js').TabContext} context */
export function recordsView(context) {
  const {session, place} = context;
  const list = new RowList('The records', (/** @type {{entry: Entry}} */ row) => {
    const words = wordsOf(row.entry);
    return set(h('div.record', h('span.seq', row.entry.seq), labelOf(row.entry), h('span.cut', words)), {title: words, onclick: () => pick(row)});
  });
  const everything = checkBox('Every record', Boolean(place.query.all), (all) => amend({all}));
  return stage(context, {
    ...listingOf(list),
    controls: [everything],
    options: ['all'],
    rows({all}) {
      /** @type {HTMLInputElement} */ (everything.firstChild).checked = Boolean(all);
      return entriesInPlace(session).filter((entry) => all || entry.moments.length > 0).map((entry) => ({entry}));
    },
  });
}
