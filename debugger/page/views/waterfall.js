// Where the time went, with hooks, nested calls and subagents beneath their calls.
import {scaleLinear} from 'd3-scale';
import {button, checkBox, fill, h, set} from '../dom.js';
import {amend} from '../router.js';
import {isTrouble, Session} from '../session/session.js';
import {IMPORTED_TIMES, spansOf, timeCoveredBy, workClock} from '../session/spans.js';
import {listingOf, pick, stage} from '../session/stage.js';
import {RowList} from '../widgets/list.js';
import {duration} from '../words.js';
import './waterfall.css';

/** @typedef {import('../session/spans.js').Span} Span */

const KIND_TITLES = {model: 'Model', agent: 'Subagents', tool: 'Tools', hook: 'Hooks and mods', approval: 'Waiting for approval'};
const ROWS_WITHOUT_ZOOM_MAX = 150;
const TICK_PIXELS = 110;

/**
 * What ran side by side counts once, for the first of its kinds, so the shares add up to the whole.
 * @param {Span[]} spans
 */
function sharesView(spans) {
  const kinds = new Set();
  let total = 0;
  const shares = Object.entries(KIND_TITLES).map(([kind, title]) => {
    const before = total;
    kinds.add(kind);
    if (spans.some((span) => span.kind === kind)) total = timeCoveredBy(spans.filter((span) => kinds.has(span.kind) && !span.holdsOthers));
    return {kind, title, ms: total - before};
  });
  return shares.filter(({ms}) => ms > 0).map(({kind, title, ms}) => h(`span.share.${kind}-span`, `${title} `, h('b', duration(ms)), ` ${Math.round((100 * ms) / total)}%`));
}

/**
 * Round times between two, in whole seconds, minutes or hours where there is room for that.
 * @param {number} from
 * @param {number} to
 * @param {number} count
 */
function ticksView(from, to, count) {
  const unit = [3600000, 60000, 1000].find((each) => to - from > count * each) ?? 1;
  const scale = scaleLinear().domain([from / unit, to / unit]).range([0, 100]);
  return scale.ticks(count).filter((tick) => Number.isInteger(tick) && scale(tick) < 100 - 50 / count).map((tick) => {
    const label = h('span', tick === 0 ? '0' : duration(tick * unit));
    label.style.left = `${scale(tick)}%`;
    return label;
  });
}

/** @param {import('../views.js').TabContext} context */
export function waterfallView(context) {
  const {session, signal, fail} = context;
  /** The subagents whose rows are shown, as the address names them. @type {Map<string, Session>} */
  const opened = new Map();
  let openIds = /** @type {string[]} */ ([]);
  let clock = workClock([]);
  let length = 1;
  let zooms = false;
  let scaledFor = '';
  const scale = scaleLinear().range([0, 100]);
  /** @type {WeakMap<HTMLElement, Span>} */
  const spansOfBars = new WeakMap();
  const shares = h('div.shares');
  const axis = h('div.axis');
  const zoom = checkBox('Zoom to the rows in sight', false, (checked) => amend({zoom: checked ? '1' : '0'}));
  const list = new RowList('The waterfall', rowView);

  /** @param {string} id */
  const toggle = (id) => amend({open: (openIds.includes(id) ? openIds.filter((each) => each !== id) : [...openIds, id]).join(',')});

  /** @param {HTMLElement} bar */
  function place(bar) {
    const {start = 0, end = 0} = spansOfBars.get(bar) ?? {};
    const [left, right] = [start, end].map((time) => Math.min(Math.max(scale(clock(time)), 0), 100));
    bar.style.cssText = `left: min(${left}%, 100% - 3px); width: ${right - left}%`;
  }

  /** @param {Span} span */
  function rowView(span) {
    const {kind, name, start, end, depth, call, agentId} = span;
    const isBad = call ? ['failed', 'refused'].includes(call.state) : isTrouble(span.entry);
    const bar = h('span');
    const isOpen = openIds.includes(agentId ?? '');
    const opener = agentId && session.family.has(agentId) && set(button(isOpen ? '▾' : '▸', () => toggle(agentId), 'quiet'), {ariaLabel: 'The subagent’s rows', ariaExpanded: `${isOpen}`, tabIndex: -1});
    const row = h(`div.span.${kind}-span.${isBad ? 'troubled' : ''}.${span.holdsOthers ? 'holder' : ''}`,
      h('span.label.cut', opener, h('b', name), call?.state === 'refused' && h('span.bad', ' refused'), ' ', h('span.faint', span.gist())),
      h('span.took', span.untimed ?? duration(end - start)), h('span.track', bar));
    row.style.setProperty('--depth', `${depth}`);
    spansOfBars.set(bar, span);
    place(bar);
    return set(row, {title: span.gist(), onclick: ({target}) => target !== opener && pick(span)});
  }

  list.onSight = (first, end) => {
    const sight = zooms ? list.items.slice(first, end).filter((span) => span.kind !== 'run') : [];
    const from = sight.length > 0 ? Math.min(...sight.map((span) => clock(span.start))) : 0;
    const to = Math.max(from + 1, ...(sight.length > 0 ? sight.map((span) => clock(span.end)) : [length]));
    const ticks = Math.max(Math.floor(axis.clientWidth / TICK_PIXELS), 1);
    if (`${from} ${to} ${ticks}` === scaledFor) return;
    scaledFor = `${from} ${to} ${ticks}`;
    scale.domain([from, to]);
    for (const bar of list.element.querySelectorAll('.track > span')) place(/** @type {HTMLElement} */ (bar));
    fill(axis, ticksView(from, to, ticks));
  };

  async function readOpened() {
    await Promise.all(openIds.filter((id) => session.family.has(id)).map(async (id) => {
      const own = opened.get(id) ?? new Session(id);
      opened.set(id, Object.assign(own, {family: session.family}));
      if (own.entries.length >= (own.summary?.records ?? 0)) return;
      await own.catchUp(signal);
      view.redraw();
    }));
  }

  const view = stage(context, {
    ...listingOf(list),
    controls: [zoom],
    above: h('div.waterfall-head', shares, h('div.span', h('span'), h('span'), axis)),
    options: ['open', 'zoom'],
    enter: ({agentId}) => (agentId && toggle(agentId), Boolean(agentId)),
    rows(query) {
      openIds = query.open?.split(',') ?? [];
      const spans = spansOf(session, new Map([...opened].filter(([id]) => openIds.includes(id))));
      const own = spans.filter((span) => span.session === session);
      clock = workClock(spans);
      length = clock(Infinity);
      zooms = query.zoom ? query.zoom === '1' : own.length > ROWS_WITHOUT_ZOOM_MAX;
      /** @type {HTMLInputElement} */ (zoom.firstChild).checked = zooms;
      fill(shares, sharesView(own), session.isImported && h('span', IMPORTED_TIMES));
      readOpened().catch(fail);
      return spans;
    },
    sessionCalled: (id) => opened.get(id),
  });
  // A running call's bar grows, though no record comes.
  view.refresh = () => list.items.some(({untimed}) => untimed === 'running') && view.redraw();
  return view;
}
