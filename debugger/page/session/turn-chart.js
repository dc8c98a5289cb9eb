// The tokens, cost or time of each turn, as bars that lead to it. It is of one session, without its subagents.
import {scaleLinear} from 'd3-scale';
import {fill, h, set} from '../dom.js';
import {amend} from '../router.js';
import {compact, duration, money, number} from '../words.js';
import {indexAt} from './session.js';
import {timeOfTurn} from './spans.js';

/**
 * @typedef {import('./session.js').Turn} Turn
 * @typedef {{title: string, of: (turn: Turn, session: import('./session.js').Session) => number, inWords: (value: number) => string}} Measure
 */

const BAR_PIXELS_MIN = 5;

/** @param {Turn} turn */
function tokensOf({entry}) {
  const usage = entry.payload.reply.usage ?? {};
  return ['input_tokens', 'output_tokens', 'cache_read_input_tokens', 'cache_creation_input_tokens'].reduce((sum, name) => sum + (usage[name] ?? 0), 0);
}

/** @type {Map<string, Measure>} */
const MEASURES = new Map([
  ['time', {title: 'Time per turn', of: timeOfTurn, inWords: duration}],
  ['tokens', {title: 'Tokens per turn', of: tokensOf, inWords: compact}],
  ['cost', {title: 'Cost per turn', of: (turn) => turn.entry.cost ?? 0, inWords: money}],
]);

export class TurnChart {
  #select = set(document.createElement('select'), {ariaLabel: 'What the chart shows'});
  #words = h('div.faint.cut');
  #bars = set(h('div.bars'), {ariaHidden: 'true'});
  #session;
  #pick;
  #seq = 0;
  #drawnFor = '';
  #turnsPerBar = 1;
  #top = 0;
  element = h('div.chart', h('div.legend', this.#select, this.#words), this.#bars);

  /**
   * @param {import('./session.js').Session} session
   * @param {(turn: Turn) => void} pick
   */
  constructor(session, pick) {
    this.#session = session;
    this.#pick = pick;
    this.#select.append(...[...MEASURES].map(([name, {title}]) => new Option(title, name)));
    this.#select.onchange = () => amend({chart: this.#select.value});
    new ResizeObserver(() => this.show(this.#seq, this.#select.value)).observe(this.#bars);
  }

  /**
   * @param {number} seq The chosen record, or 0.
   * @param {string} [name] Of the measure.
   */
  show(seq, name = 'time') {
    const {turns, entries} = this.#session;
    this.#seq = seq;
    this.#select.value = MEASURES.has(name) ? name : 'time';
    const measure = [...MEASURES.values()][this.#select.selectedIndex];
    this.element.hidden = turns.length < 2;
    const barsMax = Math.floor(this.#bars.clientWidth / BAR_PIXELS_MIN);
    if (barsMax === 0) return;
    const wanted = `${entries.length} ${name} ${barsMax}`;
    if (wanted !== this.#drawnFor) this.#draw(measure, barsMax);
    this.#drawnFor = wanted;
    const index = indexAt(turns, seq);
    this.#bars.querySelector('.chosen')?.classList.remove('chosen');
    this.#bars.children[Math.floor(index / this.#turnsPerBar)]?.classList.add('chosen');
    if (this.#top === 0) fill(this.#words, 'none is known');
    else fill(this.#words, index < 0 ? `up to ${measure.inWords(this.#top)}` : `${measure.inWords(measure.of(turns[index], this.#session))} in turn ${number(index + 1)}`);
  }

  /**
   * Where the turns do not all fit, a bar is the largest of several, and leads to that one.
   * @param {Measure} measure
   * @param {number} barsMax
   */
  #draw(measure, barsMax) {
    const {turns} = this.#session;
    this.#turnsPerBar = Math.ceil(turns.length / barsMax);
    const bars = [];
    for (let first = 0; first < turns.length; first += this.#turnsPerBar) {
      const group = turns.slice(first, first + this.#turnsPerBar);
      const values = group.map((turn) => measure.of(turn, this.#session));
      const value = Math.max(...values);
      bars.push({turn: group[values.indexOf(value)], value, isBad: group.some(({calls}) => calls.some(({state}) => state === 'refused' || state === 'failed'))});
    }
    this.#top = Math.max(0, ...bars.map(({value}) => value));
    const height = scaleLinear().domain([0, this.#top || 1]).range([0, 100]);
    fill(this.#bars, bars.map(({turn, value, isBad}) => {
      const bar = h('span');
      bar.style.height = `${height(value)}%`;
      return set(h(isBad ? 'div.bar.bad' : 'div.bar', bar), {title: `Turn ${number(turn.number)}: ${measure.inWords(value)}`, onclick: () => this.#pick(turn)});
    }));
  }
}
