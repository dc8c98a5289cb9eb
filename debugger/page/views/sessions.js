// The start page: every session of the log.
import {get} from '../api.js';
import {h, link} from '../dom.js';
import {sessionAddress} from '../router.js';
import {partList} from '../widgets/list.js';

export async function sessionsView() {
  /** @type {import('../dom.js').Fields[]} */
  const sessions = await get('sessions');
  return {element: h('div.sheet', partList(sessions, (each) => h('p.cut', link(sessionAddress(each.session_id), each.prompt || each.session_id))))};
}
