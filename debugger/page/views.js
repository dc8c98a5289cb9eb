// Every view. `name` stands in the address. A file from `--html` lists those for which `isInFile` holds.
import {boot} from './api.js';
import {approvalsView} from './views/approvals.js';
import {callsView} from './views/calls.js';
import {changesView} from './views/changes.js';
import {compareView} from './views/compare.js';
import {conversationView} from './views/conversation.js';
import {filesView} from './views/files.js';
import {recordsView} from './views/records.js';
import {rulesView} from './views/rules.js';
import {sessionsView} from './views/sessions.js';
import {waterfallView} from './views/waterfall.js';

/**
 * @typedef {import('./shell.js').View} View
 * @typedef {import('./shell.js').ViewContext} ViewContext
 * @typedef {ViewContext & {session: import('./session/session.js').Session}} TabContext
 *   The session's records may still be arriving; see `View.grow`.
 */

const always = () => true;

/** @type {{name: string, title: string, open: (context: ViewContext) => View | Promise<View>, isInFile?: () => boolean}[]} */
export const PAGES = [
  {name: '', title: 'Sessions', open: sessionsView, isInFile: always},
  {name: 'calls', title: 'Calls', open: callsView},
  {name: 'rules', title: 'Rules', open: rulesView, isInFile: () => Boolean(boot.backtest)},
  {name: 'approvals', title: 'Approvals', open: approvalsView},
];

/** @type {{name: string, title: string, open: (context: TabContext) => View | Promise<View>, isInFile?: () => boolean}[]} */
export const TABS = [
  {name: 'conversation', title: 'Conversation', open: conversationView, isInFile: always},
  {name: 'waterfall', title: 'Waterfall', open: waterfallView, isInFile: always},
  {name: 'records', title: 'Records', open: recordsView, isInFile: always},
  {name: 'changes', title: 'Changes', open: changesView, isInFile: always},
  {name: 'files', title: 'Files', open: filesView},
  {name: 'rules', title: 'Try a rule', open: rulesView},
  {name: 'compare', title: 'Compare', open: compareView, isInFile: () => Boolean(boot.compare)},
];
