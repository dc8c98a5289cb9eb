// A session as the page holds it.

export class Session {
  /** @param {string} id */
  constructor(id) {
    this.id = id;
  }
}
