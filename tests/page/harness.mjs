// What the tests of the debugger's page share: one browser, and logs that the built program makes.
// MODRAIL_BIN names the program's folder. MODRAIL_SCREENSHOTS, if set, names one for pictures.
import assert from 'node:assert/strict';
import {execFileSync, spawn, spawnSync} from 'node:child_process';
import {once} from 'node:events';
import {cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {createRequire} from 'node:module';
import {tmpdir} from 'node:os';
import {pathToFileURL} from 'node:url';

const top = new URL('../../', import.meta.url);
const {chromium} = createRequire(new URL('build/npm-page/', top))('playwright-core');
const homes = [];
const children = [];
const sites = new Set();
let context, demoHome;
let idleTabs = [];
let faults = [];

/** A home folder with a log of its own. Commands run in its `project`. */
export class Home {
  folder = mkdtempSync(`${tmpdir()}/modrail-page-`);
  place = {cwd: `${this.folder}/project`, env: {PATH: `${process.env.MODRAIL_BIN}:/usr/bin:/bin`, HOME: this.folder}};

  constructor() {
    mkdirSync(this.place.cwd);
    homes.push(this);
  }

  shell(script) {
    return spawnSync('bash', ['-c', script], {...this.place, encoding: 'utf8', maxBuffer: 1 << 28});
  }

  /** What the program prints with --json. */
  json(words) {
    const {stdout, stderr} = this.shell(`modrail ${words} --json`);
    assert.ok(stdout, stderr);
    return JSON.parse(stdout);
  }

  records(id) {
    return this.json(`show ${id}`);
  }

  write(name, value) {
    writeFileSync(`${this.folder}/${name}`, typeof value === 'string' ? value : JSON.stringify(value));
  }

  start(...words) {
    children.push(spawn('modrail', words, this.place));
    return children.at(-1);
  }

  /** Starts `modrail debug`, and gives its address. */
  async serve(...words) {
    this.server = this.start('debug', ...words);
    this.url = `${(await once(this.server.stdout, 'data'))[0]}`.trim();
    return this.url;
  }

  fileUrl(name) {
    return `${pathToFileURL(`${this.folder}/${name}`)}`;
  }
}

async function makeDemo() {
  const home = new Home();
  const {folder} = home;
  cpSync(new URL('examples/demo', top), folder, {recursive: true});
  cpSync(`${folder}/project/total.sh`, `${folder}/total.sh`);
  const script = JSON.parse(readFileSync(`${folder}/model.json`));
  home.write('model.json', script.map((reply, turn) => ({...reply, usage: {input_tokens: 2400 + 350 * turn, output_tokens: 90}})));
  home.write('prices.json', {prices: {[`script/${folder}/model.json`]: {input: 3, output: 15}}});
  home.shell(`modrail run --session demo --model script/${folder}/model.json --settings ../guards/guards.json --settings ../prices.json 'Mend the failing test.sh'
    modrail backtest --settings ../guards/stricter.json --json > ../report.json`);
  const {seq} = home.records('demo').find(({type}) => type === 'prompt.accepted');
  home.shell(`modrail fork demo --at ${seq} --session unguarded; cp ../total.sh .; modrail resume unguarded --settings ../prices.json --permission-mode bypassPermissions`);
  await home.serve();
  return home;
}

/** The served log with `demo`, its fork `unguarded`, and `report.json`. Tests may add sessions, and must change none. */
export function demo() {
  return (demoHome ??= makeDemo());
}

async function launch() {
  const browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium-headless-shell || command -v chromium || command -v chromium-browser'], {encoding: 'utf8'}).trim(),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update', '--disable-sync',
      '--renderer-process-limit=1', '--disable-site-isolation-trials'],
  });
  return browser.newContext();
}

async function newTab() {
  const page = await (await (context ??= launch())).newPage();
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on('console', (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));
  page.on('request', (each) => [...sites, 'data:'].some((site) => each.url().startsWith(site)) || faults.push(each.url()));
  return page;
}

/** Opens a tab. A script's error, a breach of the page's policy or a request to elsewhere fails the test. */
export async function open(address, {viewport = {width: 1400, height: 800}, colorScheme = 'light'} = {}) {
  const page = idleTabs.pop() ?? await newTab();
  sites.add(address.split('#')[0]);
  await Promise.all([page.setViewportSize(viewport), page.emulateMedia({colorScheme})]);
  await page.goto(address);
  return page;
}

export const shows = (page, selector, text) => page.locator(selector, {hasText: text}).first().waitFor();
export const lacks = (page, selector, text) => page.locator(selector, {hasText: text}).first().waitFor({state: 'hidden'});
export const picture = (page, name) => process.env.MODRAIL_SCREENSHOTS && page.screenshot({path: `${process.env.MODRAIL_SCREENSHOTS}/${name}.png`});
export const bash = (command) => ({tool_calls: [{name: 'Bash', input: {command}}]});

/** The tabs are only emptied, since a new one costs more than most tests do. */
export async function closeTabs() {
  idleTabs = (await context)?.pages() ?? [];
  for (const page of idleTabs.filter((each) => each.url() !== 'about:blank')) {
    await page.unrouteAll();
    await page.goto('about:blank');
  }
  const seen = faults;
  faults = [];
  assert.deepEqual(seen, []);
}

export async function closeAll() {
  for (const child of children) child.kill();
  await (await context)?.browser().close();
  for (const home of homes) rmSync(home.folder, {recursive: true, force: true});
}
