// The questions of a call of AskUserQuestion, to be answered.
import {h, set} from '../dom.js';
import {spelledOut} from '../widgets/exact.js';

/** @typedef {import('../dom.js').Fields} Fields */

let groups = 0;

/**
 * By its input too, since a mod's own tool may have taken the name.
 * @param {Fields} call
 */
export const isQuestion = ({tool, input}) => tool === 'AskUserQuestion' && Array.isArray(input?.questions) && input.questions.every((/** @type {Fields} */ each) => Array.isArray(each?.options));

/** @param {Fields} asked */
function questionFields({question, header, options, multiSelect}) {
  const name = `question-${++groups}`;
  /** @type {HTMLInputElement[]} */
  const boxes = options.map((/** @type {Fields} */ {label}) => set(document.createElement('input'), {type: multiSelect ? 'checkbox' : 'radio', name, value: label}));
  const words = set(document.createElement('input'), {type: 'text', placeholder: 'Or your own words', ariaLabel: `Your own answer to: ${question}`});
  const rows = boxes.map((box, index) => h('div', h('label', box, ` ${spelledOut(box.value)} `, h('span.faint', spelledOut(options[index].description ?? '')))));
  const answer = () => {
    const own = words.value.trim();
    const chosen = boxes.filter((box) => box.checked).map((box) => box.value);
    return own && !multiSelect ? own : [...chosen, own].filter(Boolean).join(', ');
  };
  return {question, answer, element: h('fieldset', h('legend', spelledOut(header ? `${header}: ${question}` : question)), rows, words)};
}

/**
 * `answers` gives them by the text of the question, or nothing while one is missing.
 * @param {Fields[]} questions
 */
export function questionForm(questions) {
  const fields = questions.map(questionFields);
  return {
    element: h('div', fields.map((each) => each.element)),
    /** @returns {Record<string, string> | undefined} */
    answers: () => (fields.every((each) => each.answer()) ? Object.fromEntries(fields.map((each) => [each.question, each.answer()])) : undefined),
  };
}
