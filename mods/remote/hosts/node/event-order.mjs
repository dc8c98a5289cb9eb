// The engine sends an event with its keys sorted. A mod that writes `e` out, or takes its first
// argument for a summary, counts on the order that they have in Claude Code.

/** @type {(orders: Record<string, string>) => Map<string, string[]>} */
const table = (orders) =>
  new Map(Object.entries(orders).map(([name, keys]) => [name, keys.split(' ')]));

const OF_INPUTS = table({
  Agent: 'description prompt subagent_type',
  Bash: 'command description timeout run_in_background',
  Edit: 'replace_all file_path old_string new_string',
  Glob: 'pattern path',
  Grep: 'pattern path glob type output_mode',
  NotebookEdit: 'notebook_path cell_id new_source',
  Read: 'file_path offset limit',
  Skill: 'skill args',
  WebFetch: 'url prompt',
  WebSearch: 'query',
  Write: 'file_path content',
});
const OF_RECORDS = table({
  Bash: 'stdout stderr interrupted isImage',
  Edit: 'filePath oldString newString originalFile structuredPatch',
  Glob: 'filenames durationMs numFiles truncated',
  Grep: 'mode filenames numFiles content',
  Read: 'type file',
  Write: 'type filePath content structuredPatch',
});
const OF_EVENTS = table({
  'agent.offer': 'agent description source provider',
  'command.run': 'command args origin',
  'http.fetch': 'url init',
  'process.run': 'argv init',
  'prompt.attachment': 'type text origin',
  'prompt.compose': 'model promptModel tools outputStyle traits surfaces',
  'prompt.submit': 'text wait origin',
  'session.append': 'message door origin uuid',
  'session.end': 'reason sessionId resume',
  'session.measure': 'context rateLimits cost promptCache changed',
  'session.start': 'cwd surface isInteractive',
  'state.get': 'plugin key id',
  'state.set': 'plugin key id value',
  'tool.check': 'tool input tool_use_id isReadOnly',
  'tool.describe': 'tool description provider',
  'turn.complete': 'answer durationMs isAborted turnId reason usage',
  'turn.step': 'turnId index model effort messageCount',
});
const OF_CLASSIC = (
  'session_id transcript_path cwd prompt_id permission_mode agent_id agent_type hook_event_name ' +
  'source prompt tool_name tool_input tool_response tool_use_id stop_hook_active'
).split(' ');
const HAS_FLAT_ARGUMENTS = /^(tool\.(call|run)|classic\.PreToolUse)$/;

/** @type {(source: string) => boolean} */
export const maySeeOrder = (source) =>
  /\bstringify\b|\bObject\.(keys|values|entries)\b|\bfor \(\w+ \w+ in /.test(source);

/** @type {(object: any, first?: string[]) => any} The other keys follow as they were. */
function beginningWith(object, first = []) {
  if (typeof object !== 'object' || object === null || Array.isArray(object)) return object;
  const known = first.filter((key) => Object.hasOwn(object, key));
  return {...Object.fromEntries(known.map((key) => [key, null])), ...object};
}

/** @type {(event: string, e: any) => object} */
export function inClaudesOrder(event, e) {
  if (HAS_FLAT_ARGUMENTS.test(event)) {
    const {tool, tool_use_id: id, ...input} = e;
    return {...beginningWith(input, OF_INPUTS.get(tool)), tool, tool_use_id: id};
  }
  const order = event.startsWith('classic.') ? OF_CLASSIC : OF_EVENTS.get(event);
  if (!order) return e;
  const ordered = beginningWith(e, order);
  const tool = e.tool_name ?? e.tool;
  for (const key of ['input', 'tool_input', 'tool_response'].filter((each) => each in e)) {
    const orders = key === 'tool_response' ? OF_RECORDS : OF_INPUTS;
    ordered[key] = beginningWith(e[key], orders.get(tool));
  }
  return ordered;
}
