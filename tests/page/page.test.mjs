// The debugger's page in headless Chromium. Each file `*.tests.mjs` here has one topic. They run in
// this one process, so that they share a browser. MODRAIL_TEST_TOPIC=NAME runs one of them.
import {readdirSync} from 'node:fs';
import {after, afterEach, describe} from 'node:test';
import {closeAll, closeTabs} from './harness.mjs';

describe('the page', async () => {
  afterEach(closeTabs);
  after(closeAll);
  for (const name of readdirSync(new URL('.', import.meta.url))) {
    if (name.endsWith(`${process.env.MODRAIL_TEST_TOPIC ?? ''}.tests.mjs`)) await import(`./${name}`);
  }
});
