// Types for modrail's mods, which have the form of Claude Code's. docs/script-mods.md explains them.

declare module 'claude-code' {
  // Fields that depend on a tool or a mod.
  // eslint-disable-next-line @typescript-eslint/no-explicit-any
  type Loose = any;
  type Fields = Record<string, Loose>;

  export type Register<Options = Fields> = (
    on: On,
    options: Readonly<Options>,
  ) => void | Promise<void>;

  export interface On {
    <N extends keyof Events>(event: N, hook: Hook<N>): Registration<N>;
    <N extends keyof Events>(event: N, matcher: Matcher, hook: Hook<N>): Registration<N>;
    <N extends CallEvent>(event: N, rules: Rules, hook: Hook<N>): Registration<N>;
  }
  export interface Registration<N extends keyof Events> {
    /** Runs in the place of a hook that has failed. Returning nothing lets the event go on. */
    catch(
      recover: (
        ...given: Parameters<Hook<N>>
      ) => Returned<N> | Promise<Answer<N> | undefined> | undefined,
    ): void;
  }
  export type Matcher = {readonly [field: string]: Test | readonly Test[]};
  type Test = string | number | boolean | null | RegExp | Matcher;

  /** A rule such as 'Bash(git push *)' or 'Edit(src/**)', or any of several. Doubt selects. */
  export type Rules = string | readonly string[];
  type CallEvent =
    | Pattern
    | `tool.${'call' | 'check' | 'run'}`
    | `classic.${'PreToolUse' | 'PostToolUse' | 'PostToolUseFailure'}`
    | `classic.Permission${'Request' | 'Denied'}`;

  export type Hook<N extends keyof Events> = (
    $: Host,
    e: Readonly<Input<N>>,
    next: Next<N>,
  ) => Returned<N>;
  export type Input<N extends keyof Events> = Events[N][0] & {agentId?: string};
  export type Answer<N extends keyof Events> = Events[N][1];
  type Returned<N extends keyof Events> =
    | Answer<N>
    | PromiseLike<Answer<N>>
    | (N extends 'turn.step' ? AsyncGenerator<Chunk, unknown> : never)
    | (N extends 'process.spawn' ? AsyncGenerator<Piece, unknown> : never);

  export interface Next<N extends keyof Events> {
    (
      e: Input<N>,
    ): N extends 'turn.step'
      ? Stream
      : N extends 'process.spawn'
        ? Flow<Piece, Answer<N>> & Promise<Answer<N>> // The first for a generator.
        : Promise<Answer<N>>;
    readonly event: string;
    /** For a mod that managed settings bring. */
    to(e: Input<N>, tier: Tier): N extends 'turn.step' ? Stream : Promise<Answer<N>>;
    /** The mods beneath the latest `next`, the nearest first, and then the engine. */
    readonly trace: readonly {
      index: number;
      plugin: string;
      tier: Tier;
      outcome: 'returned' | 'skipped' | 'kept' | 'expired' | 'caught' | 'rejected';
      reason?: string;
      ms: number;
      received?: Input<N>;
      returned?: Answer<N>;
    }[];
    readonly origin: {plugin: string; tier: Tier};
    readonly budget: {ms: number; remainingMs: number};
    readonly signal: AbortSignal;
    /** In a catch, why the hook failed. */
    readonly error?: {kind: 'throw' | 'timeout'; message: string; budget: number};
    readonly called: boolean;
    is(pattern: string, e?: unknown): boolean;
  }

  export type Tier = 'prepend' | 'user' | 'append' | 'builtin' | 'core';
  export type Completion =
    | {isAnswered: true; text: string; usage: Usage; isSchemaApplied?: boolean}
    | {
        isAnswered: false;
        reason: 'api-error' | 'empty-reply' | 'aborted' | 'nothing-to-fork';
        status?: number | null;
        error?: string;
        message?: string;
        usage?: Usage;
      };
  type Exit = {code: number | null; signal: string | null};
  type Piece = {stream: 'stdout' | 'stderr'; text: string};
  type Flow<Part, Result> = AsyncGenerator<Part, Result> & {result: Promise<Result>};
  type Registered = {dispose(): Promise<void>};
  type Fetched = {status: number; ok: boolean; headers: Texts; text: string};
  interface FetchOptions {
    method?: string;
    headers?: Texts;
    body?: string | {base64: string};
    socketPath?: string;
    redirect?: 'follow' | 'manual' | 'error';
    timeoutMs?: number;
  }
  type Words = string | {text: string}[];
  interface Question {
    prompt: Words | {role: 'user' | 'assistant'; content: Words}[];
    model?: string;
    system?: Words;
    maxTokens?: number;
    effort?: string;
    timeoutMs?: number;
    /** The model is asked to keep to it, and is not held to it. */
    schema?: Fields;
    /** Makes it a `fork`. */
    from?: Record<string, never>;
  }

  type AgentTask = {
    prompt: string;
    description?: string;
    subagentType?: string;
    model?: string;
    effort?: string;
    name?: string;
    cwd?: string;
    parentAgentId?: string;
  };

  export interface Usage {
    input_tokens: number;
    output_tokens: number;
    cache_read_input_tokens: number;
    cache_creation_input_tokens: number;
  }
  export interface Breakdown {
    model: string;
    categories: {id: string; name: string; kind: string; tokens: number; isDeferred: boolean}[];
    memoryFiles: {path: string; type: string; tokens: number}[];
    mcpTools: {name: string; serverName: string; tokens: number; isLoaded: boolean}[];
    agents: {agentType: string; source: string; tokens: number}[];
    skills: {
      totalSkills: number;
      includedSkills: number;
      tokens: number;
      skillFrontmatter: {name: string; source: string; tokens: number; pluginName?: string}[];
    };
    totalTokens: number;
    maxTokens: number;
    rawMaxTokens: number;
    percentage: number;
    isAutoCompactEnabled: boolean;
    autoCompactThreshold?: number;
    messageBreakdown?: {
      toolCallTokens: number;
      toolResultTokens: number;
      attachmentTokens: number;
      assistantMessageTokens: number;
      userMessageTokens: number;
      redirectedContextTokens: number;
      unattributedTokens: number;
      toolCallsByType: {name: string; callTokens: number; resultTokens: number}[];
      attachmentsByType: {name: string; tokens: number}[];
    };
  }
  export interface Gauges {
    startedAt: number;
    turns: number;
    context: {tokens?: number; window?: number; percent?: number; breakdown?: Breakdown};
    usage: Usage;
    cost?: {usd: number};
    rateLimits: {kind: string; percentUsed: number; resetsAt?: string}[];
    promptCache?: {isWarm: boolean; ttl: '5m' | '1h'; recacheTokens: number; expiresAt?: number};
  }
  export interface Message {
    uuid?: string;
    role: 'user' | 'assistant';
    text: string;
    toolUses: {
      tool_use_id: string;
      tool: string;
      input: Fields;
      text?: string;
      result?: Loose;
      isError?: boolean;
    }[];
    toolResults?: {tool_use_id: string; text: string; result?: Loose; isError: boolean}[];
    handle?: string;
  }
  export type Chunk =
    | {kind: 'text' | 'thinking'; index: number; text: string}
    | {kind: 'tool'; index: number; id: string; name: string}
    | {kind: 'input'; index: number; json: string}
    | {kind: 'stop'; stopReason: string; usage: (Usage & {model: string}) | null}
    | {kind: 'engine'; ref: unknown};
  export interface Step {
    answer: string;
    toolUses?: {name: string; input: Fields}[];
    stopReason?: string | null;
    usage?: (Usage & {model?: string}) | null;
    error?: {code: string; message: string};
  }
  type Stream = AsyncGenerator<Chunk, Step> & PromiseLike<Step> & {result: Promise<Step>};

  type Call = {tool: string; tool_use_id: string} & Fields;
  export interface Outcome {
    result?: Loose;
    text?: string;
    isError?: boolean;
    isReadOnly?: boolean;
    ref?: number;
    deny?: string;
    context?: string[];
    /** Blocks of text and images, which the model reads in the place of `result`. */
    content?: Fields[];
    /** Ends the turn once the reply's calls have their results. */
    isEnd?: boolean;
  }
  export interface Verdict {
    decision: 'allow' | 'ask' | 'deny' | 'defer';
    reason?: string;
    /** The rule that decided, as it is written in the settings. */
    rule?: string;
    hook?: 'PreToolUse';
  }
  export interface CommandAnswer {
    text?: string;
    context?: string[];
    isTextDisplayOnly?: boolean;
    exitCode?: number;
  }
  type Output = {text: string; result?: Loose; isError?: boolean};
  type Origin = {kind: 'sdk' | 'composer' | 'plugin' | 'task-notification' | 'peer'; name?: string};
  type Halt = {preventContinuation?: true; stopReason?: string; additionalContext?: string[]};
  type Feedback = Halt & {block?: string};
  type Classic<Own = unknown> = Own & {
    hook_event_name: string;
    session_id: string;
    transcript_path: string;
    cwd: string;
    permission_mode: string;
    prompt_id?: string;
  };
  type Blockable = {block?: string};
  type Elicited = Blockable & {action?: 'accept' | 'decline' | 'cancel'; content?: Fields};
  type OfTask = {task_id: string; task_subject: string; task_description?: string};
  type OfCommand = {command_name: string; command_source?: string};
  type Switching = {from_model: string; to_model: string; context_tokens: number} & Fields;
  type Draft = {text: string; cursor: number};
  type OfTool = {tool_name: string; tool_input: Fields; tool_use_id: string};
  type Stopping = {
    stop_hook_active: boolean;
    last_assistant_message: string;
    background_tasks: {
      id: string;
      type: string;
      status: string;
      description: string;
      agent_type?: string;
      command?: string;
    }[];
  };
  type Appended = {type: string; role: string; content: Fields[]};
  type Approval =
    | {behavior: 'allow'; updatedInput?: Fields; updatedPermissions?: Fields[]}
    | {behavior: 'deny'; message?: string; interrupt?: boolean};

  type Provider = {plugin: string; tier: string};
  /** A section of the system prompt. A mod's own has the id `MOD:NAME`. */
  export type Section = {id: string; text: string; scope: 'shared' | 'session'};
  export interface Composing {
    cwd: string;
    model: string;
    promptModel: string;
    surfaces: string[];
    tools: string[];
    traits: string[];
    outputStyle: {name: string; isKeepingCodingInstructions: boolean} | null;
  }
  export interface ContextBlocks {
    blocks: {name: string; text: string}[];
    instructionFiles?: {path: string; kind: string; content: string; parent?: string}[];
  }
  export type ConfigValue = string | number | boolean;
  type RowWords = {label: string; description?: string; isHidden: boolean};
  export interface ConfigRow {
    key: string;
    label: string;
    description?: string;
    kind: 'boolean' | 'choice' | 'text' | 'number';
    value: ConfigValue;
    options?: string[];
    provider: Provider;
    isLocked: boolean;
  }

  /** Each event's input and answer. */
  export interface Events
    extends
      Record<HostEvent, [Fields, {value?: Loose; deny?: string}]>,
      Record<Pattern, [Fields, Fields]> {
    'tool.call': [Call, Outcome];
    'tool.run': [Call, Outcome];
    'tool.check': [
      {tool: string; input: Fields; tool_use_id?: string; isReadOnly: boolean; cwd: string},
      Verdict,
    ];
    'tool.output': [{tool: string; tool_use_id: string} & Output, Output];
    'tool.offer': [{tool: string}, {isOffered: boolean}];
    'prompt.submit': [
      {text: string; context?: string[]; origin: Origin; command?: {name: string; args: string}},
      {text?: string; context?: string[]; drop?: string},
    ];
    'tool.describe': [
      {tool: string; description: string; provider: Provider; isDeferred?: true},
      {description: string; isDeferred?: boolean},
    ];
    'attribution.text': [{kind: 'commit' | 'pr'; text: string}, {text: string}];
    /** Its `next` gives `$` as it is so far, and its answer is that with more nouns. */
    'engine.create': [{plugins: string[]}, Host & Fields];
    'plugin.register': [
      {
        name: string;
        tier: string;
        root: string;
        version?: string;
        provenance: string;
        uses: {events: string[]; calls: string[]};
        provides: Record<string, Loose[]>;
        unread: string[];
      },
      {allow?: true; refuse?: string},
    ];
    'agent.offer': [
      {agent: string; description: string; source: string; provider: Provider},
      {isOffered: boolean},
    ];
    'prompt.assemble': [{cwd: string}, Fields];
    'prompt.section': [{name: string; text: string | null}, {text: string | null}];
    'prompt.compose': [Composing, {sections: Section[]}];
    'prompt.context': [ContextBlocks, ContextBlocks];
    'prompt.attachment': [
      {type: string; text: string; origin: {kind: string; event?: string}},
      {text: string | null},
    ];
    'prompt.mention': [
      {mention: string; path: string; offset?: number; limit?: number},
      {type?: 'file' | null; context?: string[]; deny?: string},
    ];
    'skill.prompt': [
      {skill: string; text: string; path: string; source: string; frontmatter: Fields},
      {text: string},
    ];
    'config.describe': [RowWords & {key: string; provider: Provider}, RowWords];
    'config.set': [
      {key: string; value: ConfigValue; previous?: ConfigValue; provider: Provider; origin: Origin},
      {value?: ConfigValue; deny?: string},
    ];
    'command.run': [{command: string; args: string; origin: Origin}, CommandAnswer];
    'context.check': [{model: string; tokens: number; imageBytes: number}, {compact?: boolean}];
    'session.start': [{cwd: string; surface: string | null; isInteractive: boolean}, {cwd?: string}];
    'session.end': [{reason: string; sessionId: string; resume: {id: string}}, {sessionId?: string}];
    'session.compact': [
      {trigger: string; instructions: string; messages: Message[]},
      {messages?: Message[]; skip?: string; usage?: Usage},
    ];
    'session.append': [{door: string; uuid: string; message: Appended}, {message: Appended}];
    'session.state': [{status: 'busy' | 'waiting' | 'idle'; waitingFor?: string}, Fields];
    'session.stop': [{isTurnRunning: boolean}, Fields];
    'session.send': [
      {to: string; text: string; origin?: {kind: 'model'}},
      {isDelivered?: boolean; reason?: string; resumedAgentId?: string; deny?: string},
    ];
    'session.receive': [{text: string; origin: Fields}, {text?: string; consumed?: string}];
    'session.measure': [Gauges & {changed: string[]}, {changed?: string[]}];
    'turn.start': [{text: string; turnId: string}, {turnId?: string}];
    'turn.step': [
      {
        turnId: string;
        index: number;
        model: string;
        effort?: string;
        messageCount: number;
        purpose?: 'summary';
      },
      Step | {deny: string},
    ];
    'turn.complete': [
      {
        answer: string;
        durationMs: number;
        isAborted: boolean;
        turnId: string;
        usage: Usage & {model: string};
        reason: 'answer' | 'aborted' | 'refusal' | 'error';
      },
      {text?: string},
    ];
    'agent.spawn': [
      {
        prompt: string;
        description: string;
        subagentType: string;
        model?: string;
        parentModel: string;
        effort?: string;
        name?: string;
        cwd?: string;
        background: boolean;
        resume?: {agentId: string};
        isolation?: 'worktree';
      },
      {model?: string; agentId?: string; deny?: string},
    ];
    'agent.withdraw': [{agentId: string}, Fields];
    'classic.PreToolUse': [
      Call,
      Halt & {allow?: true; ask?: string; deny?: string; updatedInput?: Fields},
    ];
    'classic.PermissionRequest': [Classic<OfTool>, {decision?: Approval}];
    'classic.PermissionDenied': [Classic<OfTool & {reason: string}>, Fields];
    'classic.PostToolUse': [
      Classic<OfTool & {tool_response: Loose}>,
      Feedback & {updatedToolOutput?: Loose},
    ];
    'classic.PostToolUseFailure': [Classic<OfTool & {error: string}>, Feedback];
    'classic.PostToolBatch': [Classic<{tool_calls: (OfTool & {tool_response: Loose})[]}>, Feedback];
    'classic.UserPromptSubmit': [
      Classic<{prompt: string; session_title?: string}>,
      Feedback & {sessionTitle?: string},
    ];
    'classic.Stop': [Classic<Stopping>, Feedback];
    'classic.StopFailure': [Classic<{error: string; error_details: string}>, Fields];
    'classic.SubagentStart': [
      Classic<{agent_id: string; agent_type: string}>,
      {additionalContext?: string[]},
    ];
    'classic.SubagentStop': [Classic<Stopping & {agent_id: string; agent_type: string}>, Feedback];
    'classic.SessionStart': [
      Classic<{
        source: string;
        model: string;
        context_tokens?: number;
        seconds_since_last_response?: number;
        session_title?: string;
      }>,
      {additionalContext?: string[]; watchPaths?: string[]; sessionTitle?: string},
    ];
    'classic.FileChanged': [
      Classic<{file_path: string; event: 'add' | 'change' | 'unlink'}>,
      {watchPaths?: string[]},
    ];
    'classic.SessionEnd': [Classic<{reason: string}>, Fields];
    'classic.PreCompact': [
      Classic<{trigger: string; custom_instructions: string}>,
      {block?: string; additionalContext?: string[]},
    ];
    'classic.PostCompact': [Classic<{trigger: string; compact_summary: string}>, Fields];
    'classic.Notification': [
      Classic<{message: string; notification_type: string; title?: string}>,
      Fields,
    ];
    'classic.UserPromptExpansion': [
      Classic<OfCommand & {expansion_type: string; command_args: string; prompt: string}>,
      Feedback,
    ];
    'classic.PreSkillShellCommand': [Classic<OfTool & OfCommand>, Blockable];
    'classic.Elicitation': [
      Classic<{mcp_server_name: string; message: string; url?: string; requested_schema?: Fields}>,
      Elicited,
    ];
    'classic.ElicitationResult': [
      Classic<{mcp_server_name: string; action: string; content?: Fields}>,
      Elicited,
    ];
    'classic.CwdChanged': [Classic<{old_cwd: string; new_cwd: string}>, {watchPaths?: string[]}];
    'classic.InstructionsLoaded': [
      Classic<{file_path: string; memory_type: string; load_reason: string} & Fields>,
      Fields,
    ];
    'classic.TaskCreated': [Classic<OfTask>, Blockable];
    'classic.TaskCompleted': [Classic<OfTask>, Blockable];
    'classic.WorktreeCreate': [Classic<{name: string}>, Blockable & {worktreePath?: string}];
    'classic.WorktreeRemove': [Classic<{worktree_path: string}>, Blockable];
    'classic.Interrupt': [Classic<{source: string; reason: string; via?: string}>, Fields];
    'classic.MessageDisplay': [
      Classic<{turn_id: string; message_id: string; delta: string; index: number; final: boolean}>,
      {displayContent?: string},
    ];
    'classic.ConfigChange': [Classic<{source: string; file_path: string}>, Blockable];
    'classic.PreModelSwitch': [Classic<Switching>, Blockable];
    'classic.PostModelSwitch': [Classic<Switching>, {additionalContext?: string[]}];
  }
  type Pattern = '*' | `${string}.*` | `!${string}`;
  type HostEvent =
    | 'tool.list'
    | 'tool.register'
    | 'method.call'
    | 'method.run'
    | 'prompt.render'
    | 'prompt.measure'
    | 'ui.invalidate'
    | 'settings.read'
    | 'config.list'
    | 'mcp.connect'
    | 'mcp.call'
    | 'agent.list'
    | 'agent.register'
    | 'command.list'
    | 'command.register'
    | 'prompt.queue'
    | 'compaction.queue'
    | 'compaction.run'
    | 'agent.limits'
    | 'turn.abort'
    | 'session.note'
    | 'session.surfaces'
    | 'session.version'
    | 'session.repo'
    | 'model.complete'
    | 'session.id'
    | 'session.cwd'
    | 'session.root'
    | 'session.model'
    | 'session.messages'
    | 'session.usage'
    | 'session.cd'
    | 'session.record'
    | 'state.get'
    | 'state.set'
    | 'store.get'
    | 'store.set'
    | 'store.delete'
    | 'store.keys'
    | 'fs.read'
    | 'fs.write'
    | 'fs.remove'
    | 'fs.rename'
    | 'fs.copy'
    | 'fs.exists'
    | 'fs.list'
    | 'fs.stat'
    | 'fs.ancestors'
    | 'process.run'
    | 'process.spawn'
    | 'process.read'
    | 'process.stop'
    | 'http.fetch'
    | 'clock.now'
    | 'clock.sleep'
    | 'clock.after'
    | 'random.bytes'
    | 'env.get'
    | 'env.set'
    | 'model.fork'
    | `process.${'spawn' | 'read' | 'stop'}`
    | 'ui.log'
    | 'ui.status'
    | 'ui.toast'
    | 'ui.notify'
    | 'ui.command'
    | 'prompt.read'
    | 'prompt.fill'
    | 'ui.ask';

  /** By default, files and programs are those of the runner, and not of where the tools act. */
  export interface Where {
    inEnvironment?: boolean;
  }

  export interface FileInfo {
    name: string;
    kind: 'file' | 'dir' | 'other';
    size: number;
    mtimeMs: number;
    isLink: boolean;
    realPath?: string;
    version?: number;
  }
  export interface StateRef {
    plugin?: string;
    key: string;
    id?: string;
  }
  type Versioned = {value?: Loose; version: number};
  type Change = {isSet: boolean; version: number};
  type IfVersion = {ifVersion?: number};
  type Timer = {cancel(): void};
  type Texts = Record<string, string>;

  /** One simple command. A word that is known only when it runs is as it was written. */
  export interface ShellCommand {
    /** Without its folder. Empty if there are only redirections. */
    program: string;
    args: string[];
    /** Past the global options, if the program is known to have subcommands. */
    subcommand: string | null;
    /** Split, and without values. Where the program's flags are known, '-f' brings '--force'. */
    flags: string[];
    operands: string[];
    redirects: {path: string; writes: boolean}[];
    /** False if some word is known only when it runs. */
    isKnown: boolean;
  }
  export interface ShellLine {
    /** From any depth. A wrapper such as `sudo` or `sh -c` is followed by what it runs. */
    commands: ShellCommand[];
    /** If not, it may run commands that are not listed. */
    isComplete: boolean;
    /** Whether it is complete, and each of its commands is known. */
    isKnown: boolean;
  }

  /** `$`. A call that another mod refuses is rejected, but for those that answer a `deny`. */
  export interface Host {
    plugin: {readonly name: string; readonly root: string};
    tool: {
      call(call: {tool: string} & Fields): Promise<Outcome>;
      check(call: {tool: string; input: Fields}): Promise<Verdict>;
      list(): Promise<{name: string; description: string; mcp: boolean}[]>;
      register(tool: {
        name: string;
        description: string;
        inputSchema?: Fields;
        isReadOnly?: boolean;
        isDeferred?: boolean;
      }): Promise<{tool: string} & Registered>;
    };
    agent: {
      list(): Promise<
        {
          id: string;
          type: string;
          status: string;
          model: string;
          description: string;
          startTime: number;
          tokenCount: number;
          spawnedBy?: string;
          name?: string;
          parentId?: string;
        }[]
      >;
      limits(): Promise<{concurrent: number; depth: number; isBackgroundEnabled: boolean}>;
      call(call: {tool: string; input: Fields}): Promise<Outcome>;
      /** Runs a subagent, and resolves once it has ended. */
      call(
        request: AgentTask,
      ): Promise<{agentId?: string; status?: string; text?: string; usage?: Usage; deny?: string}>;
      register(agent: {
        name: string;
        description: string;
        prompt?: string;
        model?: string;
        tools?: string[];
        disallowedTools?: string[];
        effort?: string;
        maxTurns?: number;
        isolation?: 'worktree';
        background?: boolean;
      }): Promise<{agent: string} & Registered>;
      /** Resolves once the subagent has started. Its `turn.complete` has its answer. */
      spawn(request: AgentTask): Promise<{agentId?: string; model?: string; deny?: string}>;
    };
    turn: {abort(turn: {turnId: string}): Promise<void>};
    compaction: {queue(options?: {instructions?: string}): Promise<void>};
    command: {
      list(): Promise<
        {name: string; description: string; argumentHint?: string; source: string; plugin?: string}[]
      >;
      register(command: {
        name: string;
        description: string;
        argumentHint?: string;
        aliases?: string[];
        /** Typed during a turn, it does not wait for the turn's end. */
        immediate?: boolean;
      }): Promise<{command: string} & Registered>;
      run(call: {command: string; args?: string}): Promise<CommandAnswer>;
    };
    settings: {
      read(options?: {
        source?: 'user' | 'project' | 'local' | 'flag' | 'policy';
        key?: string;
      }): Promise<Loose>;
    };
    config: {
      list(): Promise<ConfigRow[]>;
      set(change: {key: string; value: ConfigValue}): Promise<{value?: ConfigValue; deny?: string}>;
    };
    mcp: {
      connect(
        server: string,
      ): Promise<{isConnected: boolean; server?: string; reason?: string; message?: string}>;
      call(
        server: string,
        tool: string,
        args?: Fields,
      ): Promise<{content: Fields[]; structuredContent?: Loose; isError: boolean}>;
    };
    prompt: {
      compose(facts?: Partial<Composing>): Promise<{sections: Section[]}>;
      submit(prompt: {
        text: string;
        asUser?: boolean;
      }): Promise<{text?: string; context?: string[]; origin?: Fields; drop?: string}>;
      read(): Promise<Draft>;
      fill(draft: {
        text: string;
        mode?: 'replace' | 'append' | 'insert';
      }): Promise<Draft & {isFilled: boolean; refusal?: string}>;
    };
    model: {
      complete(request: Question): Promise<Completion>;
      /** The text comes as one piece. */
      stream(request: Question): Flow<{text: string}, Completion>;
      /** One reply to the conversation and the prompt, which does not join it. */
      fork(request: {prompt: string; effort?: string; timeoutMs?: number}): Promise<Completion>;
      classify(
        text: string,
        labels: readonly string[],
        options?: {model?: string},
      ): Promise<string | undefined>;
    };
    session: {
      id(): Promise<string>;
      cwd(): Promise<string>;
      root(): Promise<string>;
      model(): Promise<string>;
      turns(): Promise<number>;
      usage(options?: {breakdown?: string}): Promise<Gauges>;
      messages(options?: {last?: number}): Promise<Message[]>;
      messages(options: {
        agentId?: string;
        last?: number;
        after?: string;
      }): Promise<Message[] | {deny: string}>;
      /** It is rejected during a turn. */
      compact(options?: {instructions?: string}): Promise<{
        messages?: Message[];
        tokensBefore?: number;
        tokensAfter?: number;
        usage?: Usage;
        skip?: string;
      }>;
      append(row: {
        message: {type: 'user' | 'system'; content: {type: 'text'; text: string}[]};
        agentId?: string;
      }): Promise<{uuid?: string; deny?: string}>;
      send(message: {
        to: string | {agentId: string} | {sessionId: string};
        text: string;
      }): Promise<{isDelivered: boolean; reason?: string}>;
      surfaces(): Promise<string[]>;
      repo(): Promise<{root: string; remote: string | null; name: string | null} | null>;
      version(): Promise<{version: string; base: string}>;
      info(): Promise<{transcriptPath: string; platform: string}>;
      machine(): Promise<{
        sysname: string;
        release: string;
        machine: string;
        packageManagers: string[];
        runtimes: string[];
      }>;
      redact(text: string): Promise<string>;
      /** Outside the prompt loop, the session's end waits up to 30 s for it. */
      waitUntil(work: PromiseLike<unknown>): void;
      cd(directory: string): Promise<void>;
      record(name: string, data: unknown, options?: {version?: number}): Promise<void>;
    };
    state: {
      get(ref: StateRef | string): Promise<Versioned>;
      set(
        ref: StateRef | string,
        value: unknown,
        options?: IfVersion & {lasts?: 'transcript'},
      ): Promise<Change>;
    };
    store: {
      get(key: string): Promise<Loose>;
      get(key: string, options: {isVersioned: true}): Promise<Versioned>;
      entry(key: string): Promise<Versioned>;
      set(key: string, value: unknown, options?: IfVersion): Promise<Change>;
      delete(key: string, options?: IfVersion): Promise<Change & {isDeleted?: boolean}>;
      keys(): Promise<string[]>;
    };
    fs: {
      read(path: string, options?: Where & {offset?: number; length?: number}): Promise<string>;
      read(
        path: string,
        options: Where & {as: 'bytes'; offset?: number; length?: number},
      ): Promise<{base64: string}>;
      write(path: string, data: string | {base64: string}, options?: Where): Promise<void>;
      write(
        path: string,
        data: string | {base64: string},
        options: Where & {ifVersion: number},
      ): Promise<Change>;
      remove(path: string): Promise<void>;
      remove(path: string, options: IfVersion): Promise<{isDeleted: boolean; version: number}>;
      rename(from: string, to: string): Promise<void>;
      copy(from: string, to: string): Promise<void>;
      exists(path: string, options?: Where): Promise<boolean>;
      list(path?: string, options?: Where): Promise<FileInfo[]>;
      stat(path: string, options?: Where): Promise<FileInfo>;
      ancestors(search: {
        names: string[];
        of?: string;
        below?: string;
        inEnvironment?: boolean;
      }): Promise<{dir: string; name: string; content: string}[]>;
    };
    process: {
      /** It starts with the loop, and is killed if that is left. */
      spawn(request: {
        argv: readonly string[];
        cwd?: string;
        env?: Texts;
        input?: string;
      }): Flow<Piece, Exit>;
      hookEnv(): Promise<Texts>;
      run(
        argv: readonly string[],
        options?: Where & {
          cwd?: string;
          env?: Texts;
          stdin?: string;
          timeoutMs?: number;
          readOnly?: boolean;
        },
      ): Promise<{
        exitCode: number;
        stdout: string;
        stderr: string;
        isStdoutTruncated: boolean;
        isStderrTruncated: boolean;
      }>;
    };
    http: {
      fetch(url: string, options?: FetchOptions): Promise<Fetched>;
      /** The body comes as one piece. */
      stream(url: string, options?: FetchOptions): Flow<{text: string}, Fetched>;
    };
    clock: {
      now(): Promise<number>;
      sleep(ms: number, options?: {signal?: AbortSignal}): Promise<void>;
      after(ms: number, callback: () => unknown): Timer;
      every(ms: number, callback: () => unknown): Timer;
    };
    /** What bash would run, as far as the text says. It runs nothing. */
    shell: {parse(command: string): Promise<ShellLine>};
    /** In hexadecimal. */
    random: {bytes(count: number): Promise<string>};
    env: {
      get(name: string): Promise<string | undefined>;
      set(name: string, value: string | undefined): Promise<{deny?: string}>;
    };
    vcs: {
      /** The git repository that holds `path`, or null. */
      detect(input: {path: string}): Promise<{
        vcs: string;
        root: string;
        mainRoot: string;
        revision: string | null;
        branch: string | null;
        defaultBranch: string | null;
        remote: string | null;
      } | null>;
    };
    /** Takes bytes, or a path from the calling file, and gives a `WebAssembly.Module`. */
    wasm: {compile(source: string | ArrayBuffer | ArrayBufferView): Promise<Loose>};
    ui: {
      /** Has `prompt.compose`, `prompt.section`, `tool.list` or `tool.describe` asked again. */
      invalidate(event: string): void;
      log(text: string, options?: {to?: 'transcript' | 'debug'}): void;
      status(text: string | undefined): void;
      toast(text: string): void;
      ask(
        question: string,
        options?: string[] | {options?: string[]; header?: string; multiSelect?: boolean},
      ): Promise<string>;
      notify(text: string, options?: {title?: string}): Promise<{isSent: boolean; reason?: string}>;
      copy(what: {text: string}): Promise<{isCopied: boolean; reason?: string}>;
    };
  }
  export type EngineInterface = Host;

  export type Atom<T> = Readonly<{ref: StateRef; initial: T; shape?: unknown}>;
  export type Derived<T> = Readonly<{compute(...values: Loose[]): T}>;
  export function atom<T>(ref: StateRef, initial: T, options?: {shape?: unknown}): Atom<T>;
  export function derive<T>(
    sources: (Atom<unknown> | Derived<unknown> | StateRef)[],
    compute: (...values: Loose[]) => T,
  ): Derived<T>;
  export function memberOf<F extends Atom<unknown> | StateRef>(
    family: F,
    e: {requestId: string},
  ): F;
  export function read<T>($: Host, source: Atom<T> | Derived<T> | StateRef): Promise<T>;
  export function update<T>(
    $: Host,
    source: Atom<T> | StateRef,
    change: (value: T) => T | Promise<T>,
  ): Promise<T>;
}

/** For a mod's own tests, which `modrail mod test` runs. Its events have Claude Code's fields. */
declare module 'claude-code/testing' {
  /* eslint-disable @typescript-eslint/no-explicit-any */
  type Stub = (host: any, e: any, next: any) => unknown;
  type Tier = 'prepend' | 'user' | 'append' | 'builtin';
  type Checks<Result> = Record<`to${string}`, (...expected: any[]) => Result>;
  type Negatable<Result> = Checks<Result> & {not: Checks<Result>};

  /** Adds a stub beneath the mod. */
  export type Stubs = (event: string, ...rest: [Stub] | [matcher: object, Stub]) => void;
  /** Raises events on the mod, as `$.tool.call(e)`. */
  export type Engine = Record<string, Record<string, (e: object) => any>>;
  export type TestBody = ($: Engine, on: Stubs) => unknown;
  export interface TestOptions {
    timeoutMs?: number;
    options?: Record<string, unknown>;
    plugins?: {name: string; tier?: Tier; register: import('claude-code').Register}[];
  }
  export interface MockClock {
    now(): number;
    advance(ms: number): Promise<void>;
    set(timeMs: number): Promise<void>;
    settle(): Promise<void>;
    sleep(ms: number): Promise<void>;
  }

  export function test(name: string, ...rest: [TestBody] | [TestOptions, TestBody]): void;
  export function describe(name: string, body: () => void): void;
  export function tier(name: Tier): void;
  export const expect: {
    (
      received: unknown,
      message?: string,
    ): Negatable<void> & Record<'resolves' | 'rejects', Negatable<Promise<void>>>;
    any(type: unknown): unknown;
    anything(): unknown;
    stringContaining(text: string): unknown;
    stringMatching(pattern: string | RegExp): unknown;
    objectContaining(shape: object): unknown;
    arrayContaining(items: unknown[]): unknown;
  };
  export const mock: {
    clock(on: Stubs, options?: {now?: number}): MockClock;
    store(on: Stubs, entries?: Record<string, unknown>): void;
    env(on: Stubs, variables: Record<string, string>): void;
    session(on: Stubs): {appended(): Record<string, any>[]};
  };
}
