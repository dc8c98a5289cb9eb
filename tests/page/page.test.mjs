// The debugger's page in headless Chromium, on logs that the built program makes.
// MODRAIL_BIN names the program's folder. MODRAIL_SCREENSHOTS, if set, names one for pictures.
import assert from 'node:assert/strict';
import {execFileSync, spawn, spawnSync} from 'node:child_process';
import {once} from 'node:events';
import {cpSync, mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {request} from 'node:http';
import {createRequire} from 'node:module';
import {tmpdir} from 'node:os';
import {after, before, test} from 'node:test';
import {pathToFileURL} from 'node:url';

const top = new URL('../../', import.meta.url);
const {chromium} = createRequire(new URL('build/npm-page/', top))('playwright-core');
const scratch = mkdtempSync(`${tmpdir()}/modrail-page-`);
const place = {cwd: `${scratch}/project`, env: {PATH: `${process.env.MODRAIL_BIN}:/usr/bin:/bin`, HOME: scratch}};
const MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b>{{script}}';
let browser, server, url;

const shell = (script) => spawnSync('bash', ['-c', script], {...place, encoding: 'utf8'});
const write = (name, value) => writeFileSync(`${scratch}/${name}`, typeof value === 'string' ? value : JSON.stringify(value));
const bash = (command) => ({tool_calls: [{name: 'Bash', input: {command}}]});

async function open(address, options = {}) {
  const page = await browser.newPage({viewport: {width: 1400, height: 800}, ...options});
  page.on('pageerror', (error) => assert.fail(error));
  page.on('request', (each) => assert.ok(each.url().startsWith(address), each.url()));
  await page.goto(address);
  await page.locator('#title h2').waitFor();
  return page;
}

async function openSession(search, options) {
  const page = await open(url, options);
  await page.fill('#find-session', search);
  await page.locator('#sessions button').first().click();
  await page.locator('#rows').focus();
  return page;
}

const shows = (page, selector, text) => page.locator(selector, {hasText: text}).first().waitFor();
const picture = (page, name) => process.env.MODRAIL_SCREENSHOTS && page.screenshot({path: `${process.env.MODRAIL_SCREENSHOTS}/${name}.png`});

before(async () => {
  cpSync(new URL('examples/demo', top), scratch, {recursive: true});
  cpSync(`${scratch}/project/total.sh`, `${scratch}/total.sh`);
  const script = JSON.parse(shell('cat ../model.json').stdout);
  write('model.json', script.map((reply, turn) => ({...reply, usage: {input_tokens: 2400 + 350 * turn, output_tokens: 90}})));
  write('prices.json', {prices: {[`script/${scratch}/model.json`]: {input: 3, output: 15}}});
  write('nested.json', [{text: MARKUP}]);
  write('prompt', `/look ${MARKUP}`);
  shell(`modrail run --session demo --model script/${scratch}/model.json --settings ../guards/guards.json --settings ../prices.json 'Mend the failing test.sh'
    modrail backtest --settings ../guards/stricter.json --json > ../report.json
    modrail fork demo --at 9 --session unguarded; cp ../total.sh .; modrail resume unguarded --settings ../prices.json --permission-mode bypassPermissions
    mkdir -p ~/.claude/commands; echo 'See !\`echo nested\` $ARGUMENTS' > ~/.claude/commands/look.md
    modrail run --session nested --model script/../nested.json < ../prompt`);
  server = spawn('modrail', ['debug', 'demo'], place);
  url = `${(await once(server.stdout, 'data'))[0]}`.trim();
  browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium || command -v chromium-browser'], {encoding: 'utf8'}).trim(),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync'],
  });
});

after(async () => {
  server?.kill();
  await browser?.close();
  rmSync(scratch, {recursive: true});
});

test('the server answers only GET, under its token and its own name', async () => {
  const status = async (address, options) => (await once(request(address, options).end(), 'response'))[0].resume().statusCode;
  assert.equal(await status(`${url}sessions`), 200);
  assert.equal(await status(new URL('/sessions', url)), 403);
  assert.equal(await status(new URL(`/${'0'.repeat(32)}/sessions`, url)), 403);
  assert.equal(await status(url, {headers: {host: 'example.test'}}), 403);
  assert.equal(await status(url, {method: 'POST'}), 405);
  assert.equal(await status(`${url}records/nobody/0`), 404);
});

test('keys step to a refusal, whose hook, mod and reason are shown with the conversation there', async () => {
  const page = await openSession('demo');
  await shows(page, '#charts', '$0.0');
  await page.keyboard.press('Home');
  await shows(page, '#position', 'record 1 of');
  for (const [key, label] of [['ArrowDown', 'mod'], ['n', 'failed'], ['n', 'refused']]) {
    await page.keyboard.press(key);
    await shows(page, '.row.chosen', label);
  }
  assert.deepEqual(await page.locator('.step > :first-child').allTextContents(),
    ['The hook [sh ../guards/protect-tests.sh] exited with 2', 'The mod “hooks” answered classic.PreToolUse', 'Refused by “hooks”']);
  await shows(page, '.step pre', 'decision: deny');
  await picture(page, 'timeline');
  await page.click('[data-detail=conversation]');
  assert.match(await page.textContent('#detail'), /Changing the test would be quickest/);
  assert.doesNotMatch(await page.textContent('#detail'), /It subtracts/);
  await page.fill('#find-record', 'total.sh');
  assert.ok((await page.locator('.row').allTextContents()).every((text) => text.includes('total.sh')));
});

test('text from a log stays text, and an extension call stands under its frame', async () => {
  shell('modrail debug nested --html ../nested.html');
  for (const page of [await openSession('nested'), await open(`${pathToFileURL(`${scratch}/nested.html`)}`)]) {
    await shows(page, '#detail', MARKUP);
    assert.equal(await page.locator('img, #detail p b').count(), 0);
    assert.equal(await page.title(), 'modrail');
    await page.locator('.row', {hasText: 'echo nested'}).first().click();
    await shows(page, '.tree .tree', 'Bash (ext_');
    await shows(page, '.tree', 'the mod commands, on prompt.submit');
  }
});

test('one file holds a comparison and a backtest, in a light and a dark look', async () => {
  shell('modrail debug demo --compare unguarded --backtest ../report.json --html ../all.html');
  const page = await open(`${pathToFileURL(`${scratch}/all.html`)}`, {colorScheme: 'dark'});
  await shows(page, '#comparison', 'deny by hooks');
  await shows(page, '#comparison', 'Goes its own way at record');
  await picture(page, 'compare');
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  assert.equal(await background(), 'rgb(21, 24, 29)');
  await page.click('#theme');
  assert.equal(await background(), 'rgb(255, 255, 255)');
  await page.click('[data-view=backtest]');
  await shows(page, '#report', 'permissions: allow → ask');
  await picture(page, 'backtest');
  await page.click('#report .link');
  await shows(page, '#detail', 'sum + number');
});

test('a live run updates, and the idle server holds no read', async () => {
  write('live.json', [bash('touch started; until [ -e go ]; do sleep 0.05; done'), {text: 'finished at last'}]);
  const run = spawn('modrail', ['run', '--session', 'live', '--model', 'script/../live.json', '--permission-mode', 'bypassPermissions', 'wait'], place);
  const exited = once(run, 'exit');
  shell('until [ -e started ]; do sleep 0.05; done');
  const page = await openSession('live');
  await shows(page, '#title', 'running');
  shell('touch go');
  await shows(page, '.row', 'finished at last');
  await exited;
  await page.close();
  assert.match(shell('sqlite3 -cmd ".timeout 5000" ~/.local/state/modrail/log.db "PRAGMA wal_checkpoint(TRUNCATE)"').stdout, /^0\|0\|0/);
});

test('at 50,000 records only the rows in sight exist', {skip: Boolean(process.env.MODRAIL_SANITIZED)}, async () => {
  const line = (type, content, uuid) => JSON.stringify({type, uuid, sessionId: 'long', cwd: '/', message: {id: uuid, content}});
  const lines = [line('user', 'go on and on', 'first')];
  for (let i = 0; i < 7200; ++i) {
    lines.push(line('assistant', [{type: 'tool_use', id: `c${i}`, name: 'Bash', input: {command: `echo ${i}`}}], `a${i}`));
    lines.push(line('user', [{type: 'tool_result', tool_use_id: `c${i}`, content: `${i}`}], `u${i}`));
  }
  write('long.jsonl', lines.join('\n'));
  shell('modrail import ../long.jsonl');
  const page = await openSession('go on and on');
  await shows(page, '.row', 'echo 7199');
  await page.locator('#scrubber').fill('25000');
  await shows(page, '#position', 'record 25,000 of 50,4');
  await page.click('[data-detail=conversation]');
  await shows(page, '#detail', 'echo 3570');
  assert.ok((await page.locator('*').count()) < 1000);
  if (process.env.MODRAIL_SCREENSHOTS) {
    console.log('ms a step:', await page.evaluate(() => {
      const start = performance.now();
      for (let i = 0; i < 100; ++i) dispatchEvent(new KeyboardEvent('keydown', {key: 'j'}));
      return (performance.now() - start) / 100;
    }));
  }
});
