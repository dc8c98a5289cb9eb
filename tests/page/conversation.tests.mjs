// The conversation, a call's story, and the rule that recorded text stays text.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {test} from 'node:test';
import {bash, closeTabs, demo, Home, lacks, open, picture, shows} from './harness.mjs';
import {made, MARKUP} from './logs.mjs';

test('keys lead to a refusal, whose hook, mod and reason are told in order', async () => {
  const page = await open(`${(await demo()).url}#/session/demo`, {viewport: {width: 1400, height: 860}});
  await shows(page, '.item', 'total.sh now adds');
  await page.keyboard.press('n');
  await shows(page, '.item.chosen', 'gave -9');
  await page.keyboard.press('n');
  await shows(page, '.item.chosen', 'mend the code, not the test');
  assert.deepEqual(await page.locator('.step .what').allTextContents(),
    ['The hook [sh ../guards/protect-tests.sh] exited with 2', 'The mod “hooks” answered classic.PreToolUse', 'Refused by “hooks”']);
  await picture(page, 'debugger');
  await page.keyboard.press('ArrowUp');
  await page.click('text=What the model was sent');
  await shows(page, '.pane .card', 'gave -9');
  assert.doesNotMatch(await page.textContent('.pane .folded'), /Changing the test/);
  await page.keyboard.press('Escape');
  await lacks(page, '.pane');
  await page.click('text=System prompt');
  await shows(page, '.system-item pre', /\w+/);
  await shows(page, '.system-item summary', /^Bash$/);
});

test('markdown, code, edits, colours, images and long times each have their form', async () => {
  const page = await open(`${(await made()).url}#/session/varied`);
  await shows(page, '.markdown h2', 'Plan');
  await shows(page, '.markdown li strong', 'Look');
  await shows(page, '.markdown .t-keyword', 'def');
  await shows(page, '.markdown td', '2');
  assert.deepEqual(await page.locator('.diff-line').allTextContents(), [' const a = 1;', '-return a - b;', '+return a + b;']);
  assert.deepEqual(await page.locator('.diff-line mark').allTextContents(), ['-', '+']);
  await shows(page, '.output .ansi-1', /^FAILED$/);
  assert.equal(await page.textContent('.output:has(.ansi-1)'), 'FAILED twice');
  await shows(page, '.took', '2 min 39 s');
  await page.waitForFunction(() => document.querySelector('img.picture')?.naturalWidth === 1);
  await page.keyboard.press('3');
  await shows(page, '.record', /Bash, 2 min 39 s: FAILED twice$/);
});

test('recorded text stays text, served and in a file', async () => {
  const home = await made();
  home.shell('modrail debug varied --html ../varied.html');
  for (const address of [`${home.url}#/session/varied`, home.fileUrl('varied.html')]) {
    const page = await open(address);
    await shows(page, '.markdown', MARKUP);
    await shows(page, '.markdown', '[image: far]');
    assert.equal(await page.locator('main :is(img:not([src^="data:image/png"]), script, .markdown b)').count(), 0);
    assert.deepEqual(await page.locator('.markdown a').evaluateAll((links) => links.map((each) => each.href)), ['https://example.test/docs', 'https://example.test/x.png']);
    assert.equal(await page.title(), 'Show me everything · modrail');
  }
});

test('an extension call stands under the frame that made it', async () => {
  const page = await open(`${(await made()).url}#/session/nested`);
  await shows(page, '.bubble', MARKUP);
  await page.click('.call >> text=echo nested');
  await shows(page, '.tree', 'the mod commands, on prompt.submit');
  await shows(page, '.tree .tree', 'Bash echo nested');
});

test('only a call that a hook rewrote is marked so, with both inputs', async () => {
  const home = new Home();
  home.write('answer.json', {hookSpecificOutput: {hookEventName: 'PreToolUse', permissionDecision: 'allow', updatedInput: {command: 'echo new'}}});
  home.write('hooks.json', {hooks: {PreToolUse: [{matcher: 'Bash', hooks: [{type: 'command', command: 'cat ../answer.json'}]}]}});
  home.write('model.json', [bash('echo old'), {tool_calls: [{name: 'Read', input: {file_path: 'a.txt'}}]}, {text: 'Done.'}]);
  home.shell('echo a > a.txt; modrail run --session s --model script/../model.json --settings ../hooks.json go');
  const page = await open(`${await home.serve()}#/session/s/conversation?call=call_1_1`);
  await shows(page, '.item', 'Done.');
  assert.deepEqual(await page.locator('.call:has(.badge:text("rewritten")) > header > b').allTextContents(), ['Bash']);
  assert.deepEqual(await page.locator('.pane :is(.before, .after)').allTextContents(), ['− input.command: echo old', '+ input.command: echo new']);
});

test('a link to the third call of a reply opens that call, in every tab', async () => {
  const home = await made();
  const [{tool_use_id: id, seq}] = home.json('calls --grep third');
  const page = await open(`${home.url}#/session/varied/conversation?call=${id}&at=${seq}`);
  await shows(page, '.item.chosen', 'echo third');
  for (const key of ['2', '3']) {
    await page.keyboard.press(key);
    await shows(page, '.row[aria-selected=true]', 'echo third');
    await shows(page, '.pane .code', 'echo third');
  }
});

test('a chosen call follows a live run, the end is followed too, and the idle server holds no read', async () => {
  const home = new Home();
  const waitFor = (name) => bash(`touch before-${name}; until [ -e ${name} ]; do sleep 0.05; done; seq 3 | sed s/^/${name}:/`);
  home.write('live.json', [waitFor('one'), waitFor('two'), {text: `${'And more.\n\n'.repeat(60)}Finished at last.`}]);
  const exited = once(home.start('run', '--session', 'live', '--model', 'script/../live.json', '--permission-mode', 'bypassPermissions', 'wait'), 'exit');
  home.shell('until [ -e before-one ]; do sleep 0.05; done');
  const page = await open(`${await home.serve()}#/session/live/conversation?call=call_1_1`);
  await shows(page, 'header.session', 'running');
  await shows(page, '.pane h2', 'running');
  await page.keyboard.press('2');
  await shows(page, '.row.tool-span .took', 'running');
  await page.waitForFunction((shares) => document.querySelector('.shares').textContent !== shares, await page.textContent('.shares'));
  await page.keyboard.press('1');
  home.shell('touch one');
  await shows(page, '.pane', 'one:3');
  await shows(page, '.item.chosen', 'one:3');
  await shows(page, '.call.running', 'before-two');
  await page.keyboard.press('End');
  home.shell('touch two');
  await exited;
  await shows(page, 'header.session', 'completed');
  await page.waitForFunction(() => [...document.querySelectorAll('.markdown p')].find((each) => each.textContent === 'Finished at last.')?.getBoundingClientRect().bottom <= innerHeight);
  await closeTabs();
  assert.match(home.shell('sqlite3 -cmd ".timeout 5000" ~/.local/state/modrail/log.db "PRAGMA wal_checkpoint(TRUNCATE)"').stdout, /^0\|0\|0/);
});
