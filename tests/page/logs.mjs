// Logs that several topics share.
import {existsSync, mkdirSync} from 'node:fs';
import {Home} from './harness.mjs';

const data = process.env.MODRAIL_TEST_DATA;
const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
export const MARKUP = '</script><!--<script><img src=x onerror="document.title=1"><b>bold</b>{{script}}';
export const withoutData = !(data && existsSync(`${data}/transcripts`)) && 'MODRAIL_TEST_DATA does not name the real histories';
let madeHome, realHome;

/**
 * A transcript of Claude Code's. A step is a prompt, or `{text, calls, seconds, tokens}`, where a
 * call is `[name, input, result, seconds]`. Its seconds count from the result before it.
 */
export function transcript(id, steps) {
  const lines = [];
  let time = Date.UTC(2025, 2, 1);
  const add = (type, seconds, message) => {
    time += 1000 * seconds;
    lines.push(JSON.stringify({type, uuid: `${id}-${lines.length}`, sessionId: id, cwd: '/project', timestamp: new Date(time).toISOString(), message}));
  };
  steps.forEach((step, turn) => {
    if (typeof step === 'string') return add('user', 1, {content: step});
    const {text, calls = [], seconds = 1, tokens = 100} = step;
    const uses = calls.map(([name, input], index) => ({type: 'tool_use', id: `${id}-${turn}-${index}`, name, input}));
    add('assistant', seconds, {id: `${id}-${turn}`, model: 'claude-sonnet-4-20250514', usage: {input_tokens: tokens, output_tokens: 10}, content: [...(text ? [{type: 'text', text}] : []), ...uses]});
    calls.forEach(([, , content, took = 1], index) => add('user', took, {content: [{type: 'tool_result', tool_use_id: uses[index].id, content}]}));
  });
  return lines.join('\n');
}

export function importInto(home, transcripts) {
  mkdirSync(`${home.folder}/history`, {recursive: true});
  for (const [id, steps] of Object.entries(transcripts)) home.write(`history/${id}.jsonl`, transcript(id, steps));
  home.shell('modrail import ../history');
}

async function make() {
  const home = new Home();
  const echo = (word) => ['Bash', {command: `echo ${word}`}, word];
  importInto(home, {
    varied: ['Show me everything',
      {text: '## Plan\n\n1. **Look**\n2. `mend`\n\n```python\ndef total():\n    return 1\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |', calls: [echo('first'), echo('second'), echo('third')]},
      {calls: [['Edit', {file_path: '/project/sum.js', old_string: 'const a = 1;\nreturn a - b;', new_string: 'const a = 1;\nreturn a + b;'}, 'done']]},
      {calls: [['Bash', {command: `make ${'very-long-target '.repeat(30)}needle haystack`}, '\x1b[31mFAILED\x1b[0m twice\x1b[K', 158.605]]},
      {calls: [['Read', {file_path: '/project/shot.png'}, [{type: 'image', source: {type: 'base64', media_type: 'image/png', data: PIXEL}}]]]},
      {text: `${MARKUP}\n\n[run](javascript:alert(1)) [page](data:text/html,x) [docs](https://example.test/docs) ![far](https://example.test/x.png)`}],
    tall: ['One turn is dear', ...Array.from({length: 600}, (_, turn) => ({calls: [echo(`step${turn + 1}.`)], tokens: turn === 301 ? 900000 : 100}))],
  });
  home.write('nested.json', [{text: 'Seen.'}]);
  home.write('prompt', `/look ${MARKUP}`);
  home.write('agents.json', [{tool_calls: [{name: 'Agent', input: {description: 'Help', prompt: 'Help me out', subagent_type: 'general-purpose'}}]}, {text: 'Helped.'}]);
  home.shell(`mkdir -p ~/.claude/commands; echo 'See !\`echo nested\` $ARGUMENTS' > ~/.claude/commands/look.md
    modrail run --session nested --model script/../nested.json < ../prompt
    modrail run --session boss --model script/../agents.json 'Get help'`);
  await home.serve();
  return home;
}

/** `varied` and `tall` are imported. `nested` has an extension call, and `boss` a subagent. */
export function made() {
  return (madeHome ??= make());
}

async function importReal() {
  const home = new Home();
  home.shell(`modrail import ${data}/transcripts ${data}/histories/codex/rollout* ${data}/histories/gemini/session*`);
  await home.serve();
  return home;
}

/** Third parties' histories, of Claude Code, Codex and Gemini CLI. */
export function real() {
  return (realHome ??= importReal());
}
