import type {Register} from 'claude-code';

// If a guard of this mod fails, the call is refused. Without this it would ask.
export const onFailure = 'block';

export const register: Register = (on) => {
  on('tool.call', 'Bash(git push *)', async ($, e, next) => {
    const {commands, isComplete} = await $.shell.parse(e.command);
    const pushes = commands.filter((c) => c.program === 'git' && c.subcommand === 'push');
    const words = pushes.flatMap((c) => [...c.flags, ...c.operands]); // -f brings --force.
    if (words.some((word) => /^(--force|--mirror|\+)/.test(word))) return {deny: 'no forced pushes'};
    const isDoubtful = pushes.some((c) => !c.isKnown) || (!isComplete && /\bpush\b/.test(e.command));
    if (isDoubtful) return {deny: 'push alone, in plain words'};
    return next(e);
  });
};
