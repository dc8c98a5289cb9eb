// The server's door, addresses, errors and looks.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {request} from 'node:http';
import {test} from 'node:test';
import {closeTabs, demo, Home, lacks, open, picture, shows} from './harness.mjs';
import {importInto, made} from './logs.mjs';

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
  await page.evaluate(() => localStorage.clear());
  await page.keyboard.press('?');
  await page.click('dialog summary');
  await shows(page, 'dialog pre', /markdown-it[^]*Permission is hereby granted[^]*prismjs/);
});

test('the address holds the session, the record, the tab and the filter, through a reload and Back', async () => {
  const page = await open((await demo()).url);
  await page.click('.row[href*="/demo/"]');
  await page.click('.session-tabs >> text=Records');
  await page.fill('input[type=search]', 'test.sh refused');
  await page.click('.record >> text=mend the code');
  await page.click('.pane >> text=Raw records');
  await page.reload();
  await shows(page, '.pane details[open]', 'call.denied');
  await shows(page, '.row[aria-selected=true]', 'refused');
  assert.equal(await page.inputValue('input[type=search]'), 'test.sh refused');
  await page.goBack();
  await shows(page, '.pane .step', 'Refused by “hooks”');
  await page.goBack();
  await shows(page, '.bubble', 'Mend the failing test.sh');
  await page.goBack();
  await shows(page, '.row[aria-selected=true][href*="/demo/"]', 'Mend');
});

test('errors are in words, and end with their cause', async () => {
  const {url} = await demo();
  const page = await open(`${url}#/session/nobody`);
  await shows(page, '#trouble', 'The log has no session "nobody"');
  await page.goto(`${url}#/session/..`);
  await shows(page, '#trouble', 'There is no such session');
  await page.goto(`${url}#/session/demo/conversation?call=none`);
  await shows(page, '.pane', 'This session has no call none.');
  assert.equal(await page.isVisible('#trouble'), false);
  await page.route('**/*', (route) => route.abort());
  await shows(page, '#trouble', 'modrail debug does not answer');
  await page.goto(`${url}#/session/unguarded`);
  await shows(page, 'main', 'Go to the list of sessions');
  await page.unrouteAll();
  await shows(page, '.origin', 'Forked from demo');
  await lacks(page, '#trouble');
});

test('erased text leaves an open page, and all that the server had kept', async () => {
  const home = new Home();
  importInto(home, {leak: ['Use the key hunter2-secret', {calls: [['Bash', {command: 'login hunter2-secret'}, 'in']]}, {text: 'Done.'}]});
  const url = await home.serve();
  const [list, page] = [await open(url), await open(`${url}#/session/leak/conversation?call=leak-1-0`)];
  await shows(list, '.row', 'hunter2-secret');
  await shows(page, '.pane', 'login hunter2-secret');
  assert.equal(home.shell('modrail erase --text hunter2-secret').status, 0);
  for (const path of ['sessions', 'sessions/leak', 'records/leak/0', 'calls']) assert.doesNotMatch(await (await fetch(url + path)).text(), /hunter2/);
  await shows(list, '.row', 'Use the key [erased]');
  await shows(page, '.pane', 'login [erased]');
  for (const each of [list, page]) assert.doesNotMatch(await each.content(), /hunter2/);
});

test('every view can be read from 390 pixels up, and none scrolls sideways', async () => {
  const [first, second] = [(await demo()).url, (await made()).url];
  const views = [[first, '', '.row .main'], [first, 'calls', '.row .main'], [first, 'session/demo/compare?with=unguarded', '.sides > *'],
    [first, 'session/demo/conversation?call=call_2_1', '.pane .step'], [first, 'session/demo/records', '.record > :last-child'],
    [second, 'session/varied/conversation', '.item'], [second, 'session/boss/waterfall', '.row .label']];
  for (const [index, [url, address, text]] of views.entries()) {
    const page = await open(`${url}#/${address}`);
    for (const width of [390, 800, 1400]) {
      await page.setViewportSize({width, height: 800});
      const box = await (await page.waitForFunction((selector) => document.querySelector(selector)?.getBoundingClientRect().toJSON(), text)).jsonValue();
      assert.ok(box.width >= 140 && box.right <= width, `${address} at ${width}: ${JSON.stringify(box)}`);
      assert.deepEqual(await page.evaluate(() => [...document.querySelectorAll('html, .sheet, .tall-list, .rows')].filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.className)), []);
      await picture(page, `view-${index}-${width}`);
    }
    await closeTabs();
  }
});
