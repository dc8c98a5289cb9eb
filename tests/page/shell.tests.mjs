// The server's door, addresses, errors and looks.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {request} from 'node:http';
import {test} from 'node:test';
import {demo, open, shows} from './harness.mjs';

test('the server answers only under its token and its own name', async () => {
  const {url} = await demo();
  const status = async (address, options) => (await once(request(address, options).end(), 'response'))[0].resume().statusCode;
  assert.equal(await status(`${url}sessions`), 200);
  assert.equal(await status(new URL('/sessions', url)), 403);
  assert.equal(await status(new URL(`/${'0'.repeat(32)}/sessions`, url)), 403);
  assert.equal(await status(url, {headers: {host: 'example.test'}}), 403);
  assert.equal(await status(`${url}records/nobody/0`), 404);
});

test('the page follows the system into the dark, keeps a chosen look, and carries its notices', async () => {
  const page = await open((await demo()).url, {colorScheme: 'dark'});
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await shows(page, 'main', 'Mend the failing test.sh');
  assert.equal(await background(), 'rgb(20, 23, 28)');
  await page.click('#theme');
  await page.reload();
  assert.equal(await background(), 'rgb(255, 255, 255)');
  await page.click('#theme');
  await page.keyboard.press('?');
  await page.click('dialog summary');
  await shows(page, 'dialog pre', /markdown-it[^]*Permission is hereby granted[^]*prismjs/);
});
