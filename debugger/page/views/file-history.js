// What the views of a session's files share: the list of who changed what, and its words.
import {boot, get, isFile} from '../api.js';
import {h} from '../dom.js';
import {callAddress, sessionAddress} from '../router.js';
import {gistOf} from '../session/call-parts.js';
import {count} from '../words.js';
import './files.css';

/**
 * @typedef {import('../session/session.js').Session} Session
 *
 * @typedef {object} Author
 * @property {'agent' | 'person' | 'rewind'} author
 * @property {string} session_id A subagent's, for its calls.
 * @property {number} seq Of the first record at which the change can be seen.
 * @property {number} time
 * @property {string} tool_use_id
 * @property {string} tool
 * @property {string} prompt
 *
 * @typedef {Author & {index: number, paths: string[], count: number}} Deed `paths` has the first few.
 */

const OMISSIONS = new Map(Object.entries({
  binary: 'It is binary.',
  long: 'It is too long to show here. modrail changes prints it.',
  unseen: 'A command or a person wrote to it, and no model may have seen those lines, so this file leaves them out. modrail changes prints them.',
  erased: 'This version was erased.',
  missing: 'The snapshots lack its content, or it is damaged.',
  ignored: 'It is ignored, so snapshots leave it out.',
  denied: 'A rule denies reading it, so snapshots leave it out.',
  secret: 'It may hold a secret, so snapshots leave it out.',
  too_large: 'It is too large, so snapshots leave it out.',
  unreadable: 'It could not be read, so snapshots leave it out.',
}));

/**
 * Why a file's content is not shown.
 * @param {string} reason
 */
export function omissionInWords(reason) {
  return OMISSIONS.get(reason) ?? reason;
}

export class FileHistory {
  /** @type {Deed[]} */ deeds = [];
  /** @type {string[]} */ notes = [];
  /** It changes whenever any answer about the files may have. */
  stamp = '';
  top_session_id = '';
  has_snapshots = false;
  unseen_commands = 0;

  /** @param {string} id */
  constructor(id) {
    this.route = `changes/${encodeURIComponent(id)}`;
  }

  /**
   * Says whether anything may be new.
   * @param {AbortSignal} signal
   */
  async read(signal) {
    const answer = await get(this.route, {stamp: !isFile && this.stamp}, signal);
    if (answer.unknown) throw new Error(`What this session did to the files is not known: ${answer.unknown}`);
    const isNew = answer.stamp !== this.stamp;
    Object.assign(this, answer);
    return isNew;
  }

  /** What limits all that is known. */
  remarks() {
    if (this.has_snapshots) return this.notes.map((note) => h('p.remark', note));
    const unseen = this.unseen_commands > 0 ? ` What its ${count(this.unseen_commands, 'Bash call')} changed cannot be known.` : '';
    return [h('p.remark', 'This session has no snapshots: it was imported, ran with ', h('code', '--snapshots off'),
      `, or made no call that could write. Only what its Edit and Write calls recorded is known.${unseen}`)];
  }
}

/**
 * Whether the page can show that session.
 * @param {string} id
 */
export function hasSession(id) {
  return !boot.answers || Object.hasOwn(boot.answers, `changes/${encodeURIComponent(id)}`);
}

/** @param {Author} author */
export function addressOfAuthor({author, session_id: id, tool_use_id: call, seq}) {
  return author === 'agent' ? callAddress(id, call, seq) : sessionAddress(id, 'records', {at: seq});
}

/** @param {Author} author */
export function titleOfAuthor({author, tool}) {
  return {agent: tool, person: 'Someone else', rewind: 'Rewind'}[author];
}

/**
 * The command that made a change, once the session's records have arrived.
 * @param {Author} author
 * @param {Session} session
 */
export function commandOf({session_id: id, tool_use_id: callId, seq}, session) {
  const call = id === session.id ? session.calls.withId(callId, seq) : undefined;
  return call && !call.input?.file_path ? gistOf(call, session) : '';
}
