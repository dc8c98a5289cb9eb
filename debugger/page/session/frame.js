// What a session's tabs share.
import {fill, h, link} from '../dom.js';
import {sessionAddress} from '../router.js';
import {TABS} from '../views.js';
import {Session} from './session.js';

/**
 * @param {import('../shell.js').ViewContext} context
 * @returns {Promise<import('../shell.js').View>}
 */
export async function sessionFrame(context) {
  const {session: id, tab} = context.place;
  const view = await TABS.find((each) => each.name === tab)?.open({...context, session: new Session(id)});
  const tabs = fill(h('nav.tabs'), TABS.map((each) => link(sessionAddress(id, each.name), each.title)));
  return {element: h('div.stack', tabs, view?.element), refresh: view?.refresh, keys: view?.keys};
}
