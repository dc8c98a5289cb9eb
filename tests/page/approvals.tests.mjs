// The calls that wait for approval.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {bash, Home, open, shows} from './harness.mjs';

test('waiting calls are shown exactly, answered, and followed until their runs end', async () => {
  const home = new Home();
  const call = (name, input) => ({tool_calls: [{name, input}]});
  home.write('edit.json', [call('Read', {file_path: 'a.txt'}), call('Edit', {file_path: 'a.txt', old_string: 'two', new_string: '<b>2</b>'}), {text: 'done'}]);
  home.write('push.json', [bash('touch made # \u202eevil'), {text: 'done'}]);
  home.shell(`printf 'one\\ntwo\\n' > a.txt
    modrail run go --session edit --model script/../edit.json
    for id in denied other; do modrail run go --session $id --model script/../push.json; done`);
  const page = await open(await home.serve());
  const card = (id) => page.locator('.card', {hasText: `${id} · call`});
  await page.getByRole('link', {name: '3 calls wait for your approval'}).click();
  await shows(page, '.card', 'touch made # \\u{202e}evil');
  assert.deepEqual(await card('edit').locator('.diff-line .text').allInnerTexts(), ['one', 'two', '<b>2</b>']);

  await card('denied').getByRole('textbox').fill('use make');
  home.shell('modrail approve other call_1_1');
  await card('other').getByText('No longer waiting').waitFor();
  await page.keyboard.press('Enter');
  await card('denied').getByText('The model is told: use make').waitFor();
  home.shell('modrail resume denied');
  assert.match(home.shell('modrail why denied call_1_1').stdout, /use make/);

  for (const key of ['k', 'Tab', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
  await card('edit').getByText('The run does not go on by itself').waitFor();
  home.shell(await card('edit').locator('.command-line pre').innerText());
  await card('edit').getByText('The run has ended as completed').waitFor();
  assert.equal(home.shell('cat a.txt').stdout, 'one\n<b>2</b>\n');
  await shows(page, 'h1', 'No call waits for approval');
});

test('a question is answered by choosing, or in words', async () => {
  const home = new Home();
  const options = [{label: 'Tea', description: 'Hot'}, {label: 'Milk'}];
  const questions = [{question: 'Which drink?', options}, {question: 'What else?', multiSelect: true, options}];
  home.write('ask.json', [{tool_calls: [{name: 'AskUserQuestion', input: {questions}}]}, {text: 'done'}]);
  home.shell('modrail run go --session ask --model script/../ask.json');
  const page = await open(await home.serve());
  await page.getByRole('link', {name: /1 call waits/}).click();
  const answer = page.getByRole('button', {name: 'Answer'});
  await page.getByRole('radio', {name: /Milk/}).check();
  await answer.click();
  await shows(page, '.card', 'Each question needs an answer');
  await page.getByRole('checkbox', {name: /Tea/}).check();
  await page.getByRole('textbox', {name: /What else/}).fill('a bun');
  await answer.click();
  await shows(page, '.card', 'The run does not go on by itself');
  home.shell('modrail resume ask');
  const finished = JSON.parse(home.shell('modrail show ask --json').stdout).find((each) => each.type === 'tool.finished');
  assert.deepEqual(finished.payload.result.structured.answers, {'Which drink?': 'Milk', 'What else?': 'Tea, a bun'});
});
