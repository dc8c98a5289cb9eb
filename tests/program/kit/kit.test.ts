// Each test's name says what becomes of it.

import {describe, expect, mock, test} from 'claude-code/testing';

const LS = {tool: 'Bash', command: 'ls'};
const DONE = {answer: '', durationMs: 1, isAborted: false, turnId: 't', reason: 'answer'};
const USAGE = {
  turnId: 't',
  index: 0,
  answer: '',
  toolUses: [],
  stopReason: 'end_turn',
  usage: null,
};
const tally = async ($) => JSON.parse((await $.command.run({command: 'tally', args: ''})).text);
const other = ($) => $.command.run({command: 'other', args: ''});
describe('passes', () => {
  test('a guard lets some calls reach the stub', async ($, on) => {
    const toasts = [];
    on('ui.toast', (_, e) => ({value: void toasts.push(e.text)}));
    on('tool.call', (_, e) => ({result: e.tool_use_id}));
    expect((await $.tool.call(LS)).result).toStartWith('toolu_');
    await $.tool.call({tool: 'Read', file_path: 'a'});
    await $.tool.call({tool: 'Write', file_path: 'a', content: ''});
    expect(await $.tool.call(LS)).toEqual({deny: 'too many'});
    expect(toasts).toEqual(['call 3 was refused']);
  });

  test('the mod is fresh, and an option without a value is empty', async ($) => {
    expect(await tally($)).toEqual([0, '']);
  });

  test('options', {options: {label: 'n'}}, async ($) => expect(await tally($)).toEqual([0, 'n']));

  test('an option out of range', {options: {limit: 0}}, ($) => expect(tally($)).rejects.toThrow());

  test('an event without a stub is rejected', async ($) => {
    await expect($.tool.call(LS)).rejects.toThrow('no implementation for tool.call');
  });

  test('timers follow the clock', async ($, on) => {
    const clock = mock.clock(on, {now: 1000});
    mock.store(on, {ticks: [1]});
    mock.env(on, {WHO: 'me'});
    on('session.start', (_, e) => ({cwd: e.cwd}));
    await $.session.start({cwd: '/', surface: null, isInteractive: false});
    await clock.advance(900);
    expect((await $.turn.complete(DONE)).text).toBe('[[1,1100,1200],"me"]');
    expect(clock.now()).toBe(1900);
  });

  test('a stub answers late', async ($, on) => {
    const clock = mock.clock(on);
    on('tool.call', () => clock.sleep(50).then(() => ({result: clock.now()})));
    const pending = $.tool.call(LS);
    await clock.advance(60);
    expect(await pending).toEqual({result: 50});
  });

  test('a step streams', async ($, on) => {
    on('turn.step', async function* (_, e) {
      yield {kind: 'text', index: 0, text: e.model};
      return USAGE;
    });
    const step = $.turn.step({turnId: 't', index: 0, model: 'large', messageCount: 1});
    expect((await step.next()).value.text).toBe('small');
    expect(await step.next()).toEqual({done: true, value: USAGE});
  });

  test('a classic event is stamped', async ($) => {
    expect(await $.classic.Stop({stop_hook_active: false})).toEqual({block: 'Stop in true'});
  });

  test('the gates lie between the mod and the stub', {options: {limit: 9}}, async ($, on) => {
    on('classic.PreToolUse', (_, e) => (e.command === 'rm' ? {deny: 'no'} : {}));
    on('tool.check', (_, e) => ({decision: e.input.command === 'ls' ? 'allow' : 'ask'}));
    on('classic.PermissionRequest', () => ({decision: {behavior: 'deny', message: 'asked'}}));
    on('tool.call', () => ({result: 'ran'}));
    const run = (command) => $.tool.call({tool: 'Bash', command});
    expect(await run('rm')).toMatchObject({isError: true, text: 'no'});
    expect(await run('cp')).toMatchObject({isError: true, text: 'asked'});
    expect(await run('ls')).toEqual({result: 'ran'});
  });

  const before = {
    name: 'before',
    register(on) {
      on('command.run', () => {
        throw new Error('before');
      });
    },
  };
  const after = {
    name: 'after',
    register(on) {
      on('command.run', async ($, e, next) => {
        await next(e);
        throw new Error('after');
      }).catch(async ($, e, next) => ({text: `${next.error.message} ${(await next(e)).text}`}));
    },
  };
  test('a hook that fails is passed over, or caught', {plugins: [before, after]}, async ($, on) => {
    let runs = 0;
    on('command.run', () => ({text: `${++runs}`}));
    expect((await other($)).text).toBe('after 1');
  });

  const outermost = {
    name: 'outermost',
    tier: 'prepend',
    register(on) {
      on('command.run', () => ({text: '"first"'}));
    },
  };
  test('tiers give the order', {plugins: [outermost]}, async ($) => {
    expect(await tally($)).toBe('first');
  });

  const caller = {
    name: 'inline',
    register(on) {
      on('command.run', async ($) => {
        const ref = {plugin: 'inline', key: 'k'};
        await $.state.set(ref, 1);
        await $.session.append({message: {type: 'user', content: [{type: 'text', text: 'note'}]}});
        const got = [
          await $.state.set(ref, 2, {ifVersion: 0}),
          await $.fs.read('/a/../b'),
          await $.process.run(['ls'], {stdin: 'i'}),
          await $.http.fetch('http://127.0.0.1/').catch((error) => error.message),
          await $.ui.ask('Which?', ['a', 'b']),
        ];
        return {text: JSON.stringify(got)};
      });
    },
  };
  test('calls reach the stubs as events', {plugins: [caller]}, async ($, on) => {
    const session = mock.session(on);
    on('fs.read', (_, e, next) => ({value: `${e.path} ${e.as} ${next.origin.plugin}`}));
    on('process.run', (_, e) => ({value: e}));
    on('http.fetch', () => ({deny: 'offline'}));
    on('tool.call', (_, e) => ({result: {answers: {'Which?': e.questions[0].options[1].label}}}));
    expect(JSON.parse((await other($)).text)).toEqual([
      {isSet: false, version: 1},
      '/b text inline',
      {argv: ['ls'], init: {stdin: 'i'}},
      expect.stringContaining('offline'),
      'b',
    ]);
    expect(session.appended()).toMatchObject([{door: 'note', origin: {name: 'inline'}}]);
  });

  test('each matcher tells its two cases apart', async () => {
    const boom = () => {
      throw new TypeError('boom');
    };
    const cases = [
      ['toBe', NaN, {}, NaN],
      ['toEqual', {a: [1], b: undefined}, {a: [1], b: 0}, {a: [1]}],
      ['toEqual', new Set([1]), new Set([2]), new Set([1])],
      ['toEqual', new Map([[1, 2]]), new Map([[1, 3]]), new Map([[1, 2]])],
      ['toEqual', new Date(1), new Date(2), new Date(1)],
      ['toEqual', [], {}, []],
      ['toEqual', 1, '1', expect.any(Number)],
      ['toEqual', 0, null, expect.anything()],
      ['toEqual', 'ab', 'ba', expect.stringMatching('^a')],
      ['toEqual', {a: 1, b: 2}, {b: 2}, expect.objectContaining({a: 1})],
      ['toEqual', [2, {a: 1}], [2], expect.arrayContaining([{a: 1}])],
      ['toStrictEqual', {a: 1}, {a: 1, b: undefined}, {a: 1}],
      ['toMatchObject', {a: [{b: 1, c: 2}]}, {a: [{b: 1}, {b: 1}]}, {a: [{b: 1}]}],
      ['toContain', ['a'], undefined, 'a'],
      ['toContainEqual', [{a: 1}], [{a: 2}], {a: 1}],
      ['toHaveLength', 'ab', [1], 2],
      ['toHaveProperty', {a: [1]}, {a: [2]}, 'a.0', 1],
      ['toBeUndefined', undefined, null],
      ['toBeDefined', null, undefined],
      ['toBeNull', null, undefined],
      ['toBeTruthy', 1, 0],
      ['toBeFalsy', '', 'a'],
      ['toBeNaN', NaN, 1],
      ['toBeGreaterThan', 2, 1, 1],
      ['toBeGreaterThanOrEqual', 1, 0, 1],
      ['toBeLessThan', 0, 1, 1],
      ['toBeLessThanOrEqual', 1, 2, 1],
      ['toMatch', 'ab', 'ba', /^a/g],
      ['toStartWith', 'ab', 'ba', 'a'],
      ['toEndWith', 'ba', 'ab', 'a'],
      ['toBeInstanceOf', [], {}, Array],
      ['toThrow', boom, () => {}, TypeError],
      ['toThrow', boom, () => JSON.parse(''), /boom/],
    ];
    for (const [name, holds, fails, ...expected] of cases) {
      expect(holds, name)[name](...expected);
      expect(fails, name).not[name](...expected);
      expect(() => expect(fails)[name](...expected), name).toThrow();
      expect(() => expect(holds).not[name](...expected), name).toThrow();
    }
    await expect(Promise.resolve(1)).resolves.not.toBe(2);
  });
});

describe('passes', () => {
  const sums = {
    name: 'sums',
    register(on) {
      on('engine.create', async (_, e, next) => ({
        ...(await next(e)),
        sums: {add: ({a, b}) => a + b},
      }));
      on('command.run', {command: 'other'}, async ($) => ({
        text: `${await $.sums.add({a: 1, b: 2})}`,
      }));
    },
  };

  test('its method serves a call', {plugins: [sums]}, async ($) => {
    expect((await other($)).text).toBe('3');
  });

  test('a stub stands above the method', {plugins: [sums]}, async ($, on) => {
    on('sums.add', () => ({value: 7}));
    expect((await other($)).text).toBe('7');
  });
});

describe('fails', () => {
  test('a wrong value', () => expect({a: 1}, 'the lead').toEqual({a: 2}));

  test('a promise that should be rejected', () => expect(Promise.resolve()).rejects.toThrow());

  test('the time is over', {timeoutMs: 20}, () => new Promise(() => {}));

  test('a check within a stub', async ($, on) => {
    on('command.run', () => expect(1).toBe(2));
    await other($).catch(() => {});
  });

  test('a stub that answers in the wrong shape', async ($, on) => {
    on('tool.call', () => ({}));
    await $.tool.call(LS).catch(() => {});
  });

  test('a stub after the first call', async ($, on) => {
    await tally($);
    on('tool.call', () => ({result: ''}));
  });
});

describe('skipped', () => {
  test('a drawing, even if its failure is caught', async ($) => {
    await $.ui
      .mount({plugin: 'tally', surface: 'terminal', component: 'Pane', props: {}})
      .catch(() => {});
  });
});
