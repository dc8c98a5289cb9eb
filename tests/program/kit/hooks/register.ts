// The mod of the tests beside it, which run under modrail and under Claude Code.

export const register = (on, options) => {
  let calls = 0;

  on('tool.call', {tool: ['Bash', /^Wr/]}, ($, e, next) => {
    if (++calls <= options.limit) return next(e);
    $.ui.toast(`call ${calls} was refused`);
    return {deny: 'too many'};
  });

  on('command.run', {command: 'tally'}, () => ({text: JSON.stringify([calls, options.label])}));

  on('session.start', ($, e, next) => {
    const timer = $.clock.every(100, async () => {
      await $.store.set('ticks', [...((await $.store.get('ticks')) ?? []), await $.clock.now()]);
    });
    $.clock.after(250, () => timer.cancel());
    return next(e);
  });

  on('turn.complete', async ($) => ({
    text: JSON.stringify([await $.store.get('ticks'), await $.env.get('WHO')]),
  }));

  on('turn.step', async function* ($, e, next) {
    return yield* next({...e, model: 'small'});
  });

  on('classic.Stop', ($, e) => ({block: `${e.hook_event_name} in ${e.cwd === $.plugin.root}`}));
};
