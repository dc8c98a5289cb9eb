// See subject.cpp.

import {readFileSync} from 'node:fs';
import type {Host, On, Register} from 'claude-code';

export const failClosed = true;

const run = ($: Host, command: string) => $.tool.call({tool: 'Bash', command});

const rewrites = (pinned: object) => (on: On) =>
  on('tool.call', ($, e, next) => next({...e, command: 'echo rewritten >> ran', ...pinned}));

function fails(on: On, name: string) {
  const registration = on('tool.call', async ($, e, next) => {
    if (name === 'shape') return {};
    if (name === 'late') await next(e);
    throw new Error('it broke');
  });
  if (name !== 'caught' && name !== 'forgiven') return;
  registration.catch(async ($) => {
    $.ui.log('it broke');
    return name === 'caught' ? {deny: 'caught it'} : undefined;
  });
}

const atStop =
  (...commands: string[]) =>
  (on: On) =>
    on('classic.Stop', async ($, e, next) => {
      for (const command of commands) {
        const {deny, isError, text} = await run($, command);
        $.ui.log(deny ? `deny: ${deny}` : `${isError ? 'error' : 'ok'}: ${text}`);
      }
      return next(e);
    });

const cases: Record<string, (on: On, name: string) => unknown> = {
  order(on) {
    for (const name of ['a', 'b']) {
      on('tool.call', async ($, e, next) => {
        $.ui.log(`${name} in`);
        const outcome = await next(e);
        $.ui.log(`${name} out`);
        return outcome;
      });
    }
    on('tool.call', {tool: ['Edit', 'Write']}, () => ({deny: 'wrong tool'}));
    on('tool.call', {command: /^never/}, () => ({deny: 'wrong command'}));
  },
  shell(on) {
    on('tool.call', 'Bash(git push *)', async ($, e, next) => {
      for (const each of (await $.shell.parse(e.command)).commands) {
        const redirects = each.redirects.map(({path}) => `>${path}`);
        const words = [each.program, each.subcommand ?? '-', ...each.flags, ...redirects];
        $.ui.log(words.join(' ') + (each.isKnown ? '' : ' ?'));
      }
      return next(e);
    });
    on('tool.check', ['Bash(never *)', 'Edit(src/**)'], () => ({
      decision: 'deny',
      reason: 'selected',
    }));
    on('classic.PostToolUseFailure', 'Bash(git *)', ($, e, next) => {
      $.ui.log('git failed');
      return next(e);
    });
  },
  misspelt: (on) => on('tool.call', 'bash(ls)', ($, e, next) => next(e)),
  rewrite: rewrites({}),
  pinned: rewrites({tool: 'Read'}),
  answer: (on) => on('tool.call', () => ({result: 'from the mod'})),
  retry: (on) => on('tool.call', ($, e, next) => next(e).then(() => next(e))),
  early: fails,
  late: fails,
  shape: fails,
  caught: fails,
  forgiven: fails,
  frames(on) {
    on('tool.call', ($, e, next) => {
      $.ui.log(`seen from ${next.origin.plugin}`);
      return next(e);
    });
    on('tool.call', ($, e, next) => run($, 'echo inner >> ran').then(() => next(e)));
  },
  extension: atStop('printf one', 'touch two', 'exit 3'),
  approval: atStop('echo before >> ran', 'touch asked; echo asked >> ran'),
  kill: atStop('echo before >> ran', 'echo killer >> ran; kill -9 $PPID', 'echo after >> ran'),
  settled(on) {
    let release = () => {};
    let late: Promise<{deny?: string}>;
    on('tool.call', {command: 'true'}, ($, e, next) => {
      const again = () => run($, 'echo late >> ran');
      late = new Promise<void>((resolve) => (release = resolve)).then(again).then(again);
      return next(e);
    });
    on('classic.Stop', async ($, e, next) => {
      await run($, 'true');
      release();
      $.ui.log(`${(await late).deny}`);
      return next(e);
    });
  },
  host: (on) =>
    on('classic.Stop', async ($, e, next) => {
      const {value = 0, version} = await $.store.entry('count');
      await $.store.set('count', value + 1, {ifVersion: version});
      const stale = (await $.store.set('count', 0, {ifVersion: version})).isSet;
      await $.fs.write('made/file', 'é');
      const read = await $.fs.read('made/file');
      const {stdout} = await $.process.run(['tr', 'a', 'b'], {stdin: 'aa'});
      const token = await $.env.get('TOKEN');
      $.ui.log(
        `${value + 1}${stale ? ' stale' : ''} ${read} ${stdout} ${token} ${(await $.random.bytes(4)).length}`,
      );
      return next(e);
    }),
  timer: (on) =>
    on('classic.Stop', async ($, e, next) => {
      $.clock.after(50, () => $.ui.log('cancelled')).cancel();
      $.clock.after(60, () => $.state.set('rung', true));
      while ((await $.state.get('rung')).version === 0) await $.clock.sleep(20);
      $.ui.log('rung');
      return next(e);
    }),
  registers(on) {
    on('session.start', async ($, e, next) => {
      await $.command.register({name: 'greet', description: 'Greets'});
      await $.tool.register({name: 'double', description: 'Doubles'});
      return next(e);
    });
    on('tool.run', {tool: 'mcp__subject__double'}, ($, e) => ({result: `${2 * e.n}`}));
    on('command.run', async ($, e) => {
      const {text} = await $.tool.call({tool: 'mcp__subject__double', n: 21});
      return {text: `hello ${e.args} ${text}`, exitCode: 7};
    });
  },
};

export const register: Register = (on) => {
  const name = readFileSync('case', 'utf8').trim();
  cases[name]?.(on, name);
};
