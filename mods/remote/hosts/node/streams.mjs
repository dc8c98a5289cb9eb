// What a mod iterates over: the chunks of a step, and the output of a program.

/** @typedef {(method: string, params: any) => Promise<any>} Ask */

/**
 * The `next` of turn.step, which can be iterated for its chunks or awaited for its result.
 * @param {Promise<any>} result
 * @param {(params: object) => Promise<any[]>} [read] Without it, they come once the reply is whole.
 */
export function stepStream(result, read) {
  result.catch(() => {});
  const stream = (async function* () {
    for (let chunks; read && (chunks = await read({})).length > 0;) yield* chunks;
    const whole = await result;
    yield* read ? await read({rest: true}) : whole.chunks;
    return whole;
  })();
  return Object.assign(stream, {result, then: result.then.bind(result)});
}

/**
 * The generator, with a `result` that settles when it has been read to its end.
 * @param {AsyncGenerator<unknown, unknown>} flow
 */
export function withResult(flow) {
  /** @type {any} */
  let end;
  const result = new Promise((resolve, reject) => (end = {resolve, reject}));
  result.catch(() => {});
  const stream = (async function* () {
    try {
      const value = yield* flow;
      if (value !== undefined) end.resolve(value);
      return value;
    } catch (error) {
      end.reject(error);
      throw error;
    } finally {
      end.reject(new Error('the stream was closed before the program ended'));
    }
  })();
  return Object.assign(stream, {result});
}

/**
 * The program starts when its output is first asked for, and is killed if the loop is left.
 * @param {Ask} call
 * @param {object} request
 */
export function programStream(call, request) {
  /** @type {any} */
  let id;
  /** @type {any} */
  let news;
  let isLeft = false;
  /** @type {Promise<unknown> | undefined} */
  let stopping;
  const stop = () => call('process.stop', [id]).catch(() => {});
  async function* output() {
    id = await call('process.spawn', [request]);
    try {
      while (!news?.result && !isLeft) {
        news = await call('process.read', [id]).catch((error) => (isLeft ? {} : Promise.reject(error)));
        if (!isLeft) yield* news.pieces;
      }
      return isLeft ? undefined : news.result;
    } finally {
      if (!news?.result) await (stopping ?? stop());
    }
  }
  const stream = withResult(output());
  // A generator would first wait for the read that is under way, which a silent program never ends.
  const leave = stream.return.bind(stream);
  const returnAtOnce = (/** @type {any} */ value) => {
    isLeft = true;
    if (id && !news?.result) stopping ??= stop();
    return leave(value);
  };
  return Object.assign(stream, {return: returnAtOnce});
}

/**
 * What `model.stream` and `http.stream` give: the whole text as one chunk, once it has come.
 * @param {Promise<{text?: string}>} result
 * @param {{as?: string}} [options]
 */
export function wholeStream(result, options) {
  result.catch(() => {});
  const stream = (async function* () {
    const {text} = await result;
    if (text) yield options?.as === 'bytes' ? {base64: Buffer.from(text).toString('base64')} : {text};
    return result;
  })();
  return Object.assign(stream, {result});
}
