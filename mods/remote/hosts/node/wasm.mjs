// `$.wasm.compile`. The file is a part of the mod, as its imports are, so reading it is no effect.

import {readFile} from 'node:fs/promises';
import {dirname, resolve} from 'node:path';
import {fileURLToPath} from 'node:url';

function folderOfCaller() {
  const own = fileURLToPath(new URL('.', import.meta.url));
  const places = (new Error().stack ?? '').matchAll(/^ +at (?:.*?\()?((?:file:)?\/.*):\d+:\d+\)?$/gm);
  const files = [...places].map(([, file]) => (file.startsWith('/') ? file : fileURLToPath(file)));
  return dirname(files.find((file) => !file.startsWith(own)) ?? '');
}

/** @param {any} source Bytes, or a path from the calling file. */
export async function compileWasm(source) {
  const bytes = typeof source === 'string' ? await readFile(resolve(folderOfCaller(), source)) : source;
  return Reflect.get(globalThis, 'WebAssembly').compile(bytes);
}
