import type {Register} from 'claude-code';

// If a guard of this mod fails, the call is refused. Without this it would ask.
export const onFailure = 'block';

export const register: Register = (on) => {
  on('tool.call', 'Bash(git push *)', async ($, e, next) => {
    const {commands, isKnown} = await $.shell.parse(e.command);
    const pushes = commands.filter((c) => c.program === 'git' && c.subcommand === 'push');
    const words = pushes.flatMap((c) => [...c.flags, ...c.operands]); // -f brings --force.
    if (words.some((word) => /^(--force|\+)/.test(word))) return {deny: 'no forced pushes'};
    const mayPush = pushes.length > 0 || e.command.includes('push');
    if (mayPush && !isKnown) return {deny: 'push alone, in plain words'};
    return next(e);
  });
};
