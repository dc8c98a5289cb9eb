// One request to the model: what it cost, what came back, and what was sent.
import {errorInWords, get, isFile} from '../api.js';
import {fill, fold, h, link} from '../dom.js';
import {addressWith} from '../router.js';
import {partList} from '../widgets/list.js';
import {markdown} from '../widgets/markdown.js';
import {imageView, outputBlock} from '../widgets/output.js';
import {count, duration, money, number} from '../words.js';
import {contentView, gistOf, inputView} from './call-parts.js';

/**
 * @typedef {import('../dom.js').Fields} Fields
 * @typedef {import('./session.js').Session} Session
 */

const USAGE_NAMES = {input_tokens: 'Input tokens', cache_read_input_tokens: 'Read from the cache', cache_creation_input_tokens: 'Written to the cache', output_tokens: 'Output tokens'};

/**
 * What a reply says, without its calls.
 * @param {Fields[]} [blocks]
 */
export function speechView(blocks = []) {
  return blocks.map((block) => {
    if (block.type === 'image') return imageView(block);
    if (!block.text?.trim()) return false;
    return block.type === 'thinking' ? fold(`Thinking: ${block.text.slice(0, 200)}`, () => markdown(block.text)) : markdown(block.text);
  });
}

/** @param {Fields} block */
function sentBlockView(block) {
  if (block.type === 'tool_use') return h('div', h('b', `${block.name} `), h('code.faint', block.id), inputView(block.input, 8));
  if (block.type === 'tool_result') return h('div', h('span.faint', 'The result of ', h('code', block.tool_use_id)), contentView(block.content, 8));
  return block.type === 'image' ? imageView(block) : block.text && outputBlock(block.text, 16);
}

/**
 * @param {Session} session
 * @param {number} seq
 * @param {AbortSignal} signal
 */
function requestView(session, seq, signal) {
  const element = h('div', h('p.faint', 'Rebuilding the request…'));
  get(`request/${encodeURIComponent(session.id)}/${seq}`, {}, signal).then(({system, tools = [], messages = []}) => fill(element,
    system && fold(`The system prompt, and ${count(tools.length, 'tool')}`, () => outputBlock(system, 200)),
    h('p.faint', `${count(messages.length, 'message')}, the newest first:`),
    partList(messages.toReversed(), (/** @type {Fields} */ {role, content = []}) =>
      h('div.card', h('div.faint', role === 'user' ? 'To the model' : 'From the model'), content.map(sentBlockView)), 20)),
  (error) => fill(element, h('p.problem', errorInWords(error))));
  return element;
}

/**
 * @param {import('./session.js').Turn} turn
 * @param {Session} session
 * @param {AbortSignal} signal
 */
export function turnStory({number: place, model, start, entry, calls}, session, signal) {
  const {usage = {}, stop, content} = entry.payload.reply;
  const fact = (/** @type {string} */ name, /** @type {string} */ value) => h('tr', h('th', name), h('td', value));
  return [
    h('h2', `Turn ${number(place)}`),
    h('table.facts', fact('Model', model), fact('Time', duration(Math.max(entry.time - start, 0))),
      Object.entries(USAGE_NAMES).map(([field, name]) => usage[field] > 0 && fact(name, number(usage[field]))),
      fact('Cost', entry.cost === undefined ? 'unknown' : money(entry.cost)), stop && fact('Stopped for', stop.replaceAll('_', ' '))),
    !isFile && fold('What the model was sent', () => requestView(session, entry.seq, signal)),
    h('h3', 'Reply'), ...speechView(content),
    ...calls.map((call) => h('p.cut', link(addressWith({call: call.id, at: entry.seq}), `${call.tool} `, h('code', gistOf(call, session))))),
  ];
}
