// What the conversation, the waterfall and the records share: a filter, the chart of turns, a list
// in which the address chooses a row, the details of that row, and the keys.
import {checkBox, h, searchBox} from '../dom.js';
import {amend, currentPlace} from '../router.js';
import {count, matcher} from '../words.js';
import {DetailPane} from './details.js';
import {textOfCall, textOfEntry} from './search.js';
import {indexAt, isTrouble, Session} from './session.js';
import {TurnChart} from './turn-chart.js';
import './stage.css';

/**
 * @typedef {import('./session.js').Entry} Entry
 * @typedef {import('./calls.js').Call} Call
 * @typedef {Record<string, string>} Query
 * @typedef {{entry: Entry, call?: Call, session?: Session}} Row One that has a `call` stands for all of that call.
 *   A subagent's row names its `session`, which the address then has as `in`.
 */

/**
 * @template {Row} T
 * @typedef {object} Listing
 * @property {HTMLElement} element
 * @property {(query: Query) => T[]} rows All of them, unfiltered.
 * @property {(rows: T[], emptyText: string, staysAtEnd: boolean) => void} show
 * @property {(index: number, bringsIntoSight: boolean) => void} choose
 * @property {() => void} toEnd
 * @property {string[]} [options] The parameters of the address on which `rows` depends.
 * @property {HTMLElement[]} [controls]
 * @property {HTMLElement} [above]
 * @property {(row: T) => boolean} [enter] Says whether it did anything.
 * @property {(id: string) => Session | undefined} [sessionCalled]
 */

const NO_CHOICE = {at: '', call: '', agent: '', in: ''};

/**
 * @param {Call} call
 * @returns {boolean}
 */
export function isTroubled(call) {
  return call.state === 'refused' || call.entries.some(isTrouble) || call.nested.some(isTroubled);
}

/** @param {Row} row */
const isTroubledRow = ({entry, call}) => (call ? isTroubled(call) : isTrouble(entry));

/**
 * A list of rows of one height, as a stage takes it.
 * @template {Row} T
 * @param {import('../widgets/list.js').RowList<T>} list
 */
export function listingOf(list) {
  const {element} = list;
  return {
    element,
    toEnd: () => list.toEnd(),
    choose: list.choose.bind(list),
    show(/** @type {T[]} */ rows, /** @type {string} */ emptyText, /** @type {boolean} */ staysAtEnd) {
      const isAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 40;
      list.show(rows, emptyText);
      if (staysAtEnd && isAtEnd) list.toEnd();
    },
  };
}

/** @param {Row} row */
export function pick({entry, call, session}) {
  amend({at: entry.seq, call: call?.id, agent: '', in: session?.id !== currentPlace().session && session?.id});
}

/**
 * The row that stands for the choice, or else for the nearest thing that holds it.
 * @param {Row[]} rows
 * @param {{entry?: Entry, call?: Call}} choice
 * @param {boolean} prefersCall
 */
function indexOfChoice(rows, {entry, call}, prefersCall) {
  const ofCall = (/** @type {Call | undefined} */ each) => (each ? rows.findIndex((row) => row.call === each) : -1);
  let index = prefersCall ? ofCall(call) : -1;
  if (index < 0) index = rows.findIndex((row) => row.entry === entry);
  for (let each = call; each && index < 0; each = each.outer) index = ofCall(each);
  return index;
}

/**
 * @template {Row} T
 * @param {import('../views.js').TabContext} context
 * @param {Listing<T>} listing
 * @returns {import('../shell.js').View & {redraw: () => void}}
 */
export function stage({place, session, signal}, listing) {
  let {query} = place;
  /** @type {T[]} */
  let rows = [];
  let chosen = -1;
  let drawnFor = '';
  let placed = '';
  let hasBeenLive = false;
  const filter = searchBox('Filter by any words', query.q ?? '', (q) => amend({q}));
  const onlyTrouble = checkBox('Refused or failed', Boolean(query.trouble), (trouble) => amend({trouble}));
  const tally = h('span.faint.tally');
  const pane = new DetailPane(signal, () => (amend(NO_CHOICE), listing.element.focus()));
  const chart = new TurnChart(session, (turn) => pickTurn(turn));

  const owner = () => (query.in ? listing.sessionCalled?.(query.in) ?? new Session(query.in) : session);

  function drawRows() {
    const matches = matcher(query.q ?? '');
    const all = listing.rows(query);
    rows = query.trouble ? all.filter(isTroubledRow) : all;
    if (query.q?.trim()) rows = rows.filter(({entry, call}) => matches(call ? textOfCall(call) : textOfEntry(entry)));
    const isFiltered = Boolean(query.q || query.trouble);
    const total = session.summary?.records ?? 0;
    const isReading = !session.isWhole && !session.isStuck;
    tally.textContent = isReading && session.entries.length < total ? `Reading: ${Math.floor((100 * session.entries.length) / total)}%` : isFiltered ? count(rows.length, 'match', 'matches') : '';
    const emptyText = isReading ? 'Reading the records…' : isFiltered ? 'Nothing in this session matches the filter.' : 'This session has nothing to show here.';
    // A run's last records come after the news that it has ended.
    hasBeenLive ||= Boolean(session.summary?.live);
    listing.show(rows, emptyText, hasBeenLive && !query.at && !query.call && !query.agent);
  }

  function draw() {
    const wanted = JSON.stringify([session.entries.length, session.isWhole, session.isStuck, session.familyVersion, ...['q', 'trouble', ...listing.options ?? []].map((name) => query[name])]);
    if (wanted !== drawnFor) drawRows();
    drawnFor = wanted;
    const choice = owner().chosenBy(query);
    chosen = indexOfChoice(rows, choice, Boolean(query.call));
    const placing = JSON.stringify([Boolean(choice.entry), query]);
    // What the filter hides is not shown beside the list either.
    pane.show(owner(), chosen < 0 && (query.q || query.trouble) ? {} : choice, query);
    chart.show(query.in ? 0 : choice.call?.turn?.seq ?? choice.entry?.seq ?? 0, query.chart);
    // For a record without a row of its own, the row before it is brought into sight.
    if (chosen < 0 && choice.entry && !query.q && !query.trouble) listing.choose(Math.floor(position()), placing !== placed);
    listing.choose(chosen, placing !== placed);
    placed = placing;
  }

  /** Where a step starts from: the chosen row, or the gap in which the chosen record would stand. */
  function position() {
    const seq = session.chosenBy(query).entry?.seq;
    if (chosen >= 0 || !seq) return chosen;
    return rows.findLastIndex((row) => row.entry.seq < seq) + 0.5;
  }

  /** @param {number} distance */
  function step(distance) {
    const index = distance > 0 ? Math.floor(position()) + distance : Math.ceil(position()) + distance;
    const row = rows[Math.max(Math.min(index, rows.length - 1), 0)];
    if (row) pick(row);
  }

  /** @param {import('./session.js').Turn | undefined} turn */
  function pickTurn(turn) {
    if (!turn) return;
    const row = rows.find(({entry, call}) => entry === turn.entry || (call && call.turn === turn));
    if (row) pick(row);
    else amend({...NO_CHOICE, at: turn.seq, q: '', trouble: ''});
  }

  /** @param {1 | -1} direction */
  function stepTurn(direction) {
    const {entry, call} = session.chosenBy(query);
    const seq = call?.turn?.seq ?? entry?.seq ?? 0;
    pickTurn(session.turns[Math.max(indexAt(session.turns, seq) + direction, 0)]);
  }

  /** @param {1 | -1} direction */
  function stepTrouble(direction) {
    const from = position();
    const troubled = rows.flatMap((row, index) => (isTroubledRow(row) ? [index] : []));
    const index = direction > 0 ? troubled.find((each) => each > from) ?? troubled[0] : troubled.findLast((each) => each < from) ?? troubled.at(-1);
    if (index !== undefined) pick(rows[index]);
  }

  function toEnd() {
    if (!session.summary?.live) return step(Infinity);
    amend(NO_CHOICE);
    listing.toEnd();
  }

  draw();
  return {
    element: h('div.stack', h('div.toolbar.stage-tools', filter, onlyTrouble, listing.controls ?? [], tally, chart.element),
      h('div.stage', h('div.stack.staged', listing.above, listing.element), pane.element)),
    focus: listing.element,
    grow: draw,
    redraw: () => ((drawnFor = ''), draw()),
    update(next) {
      query = next.query;
      if (filter.value !== (query.q ?? '')) filter.value = query.q ?? '';
      /** @type {HTMLInputElement} */ (onlyTrouble.firstChild).checked = Boolean(query.trouble);
      draw();
    },
    keys: {
      ArrowDown: () => step(1), j: () => step(1), ArrowUp: () => step(-1), k: () => step(-1), Home: () => step(-Infinity), End: toEnd,
      ArrowRight: () => stepTurn(1), ArrowLeft: () => stepTurn(-1), n: () => stepTrouble(1), N: () => stepTrouble(-1),
      Enter: () => (chosen >= 0 && listing.enter?.(rows[chosen])) || pane.focus(), Escape: () => pane.close(),
    },
  };
}
