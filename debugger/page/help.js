// The keys, and the notices of the libraries that the page carries.
import {button, fold, h} from './dom.js';

const KEYS = [
  ['↓ ↑ j k', 'The next or the previous row'],
  ['→ ←', 'The next or the previous turn or, in the files, change'],
  ['Backspace', 'In the files, up to the folder'],
  ['r w', 'Mark a rule’s hit as right or wrong'],
  ['n N', 'The next or the previous refusal or failure'],
  ['Home End', 'The first or the last row. At the end, a live run is followed'],
  ['Enter', 'Open the chosen row'],
  ['Escape', 'Close the details, or leave the filter'],
  ['/', 'Filter or search'],
  ['1 2 3 …', 'A session’s tabs'],
  ['u', 'From a subagent up to the call that started it'],
  ['s', 'The list of sessions'],
];

export function showHelp() {
  const dialog = document.createElement('dialog');
  dialog.append(h('header', h('h2', 'Keys'), button('Close', () => dialog.close())),
    h('table', KEYS.map(([keys, meaning]) => h('tr', h('td', keys.split(' ').flatMap((key) => [h('kbd', key), ' '])), h('td', meaning)))),
    fold('The licences of the libraries in this page', () => h('pre', document.getElementById('notices')?.textContent)));
  dialog.onclose = () => dialog.remove();
  document.body.appendChild(dialog).showModal();
}
