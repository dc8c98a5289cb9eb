// Every view. `name` stands in the address. A file from `--html` lists those for which `isInFile` holds.
import {sessionsView} from './views/sessions.js';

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
];

/** @type {{name: string, title: string, open: (context: TabContext) => View | Promise<View>, isInFile?: () => boolean}[]} */
export const TABS = [
];
