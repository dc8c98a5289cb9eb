"""Types for modrail's Python mods. docs/script-mods.md explains them.

An event and an answer are dictionaries, with the same keys as in TypeScript. A method of the host
takes its options as keywords in snake case. It starts when it is called, and can be awaited.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol, TypedDict, overload

Event = dict[str, Any]
Answer = dict[str, Any]
Options = Mapping[str, Any]
# A field's test is a value, a list of tests, a compiled pattern or another matcher. On an event
# about a call, a matcher may instead be a rule such as "Bash(git push *)", or a list of rules.
Matcher = Mapping[str, Any] | str | Sequence[str]


class HostError(Exception):
    """The host or another mod said no. `code` is "refused", "not_found" or the like."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class Next(Protocol):
    event: str
    origin: Mapping[str, str]
    error: Mapping[str, str] | None  # In a catch, the `kind` and `message` of the failure.
    budget_ms: int
    trace: Sequence[Answer]  # The mods beneath the latest call, and then the engine.

    def __call__(self, e: Event) -> Awaitable[Answer]: ...
    def to(self, e: Event, tier: str) -> Awaitable[Answer]: ...


class StepNext(Protocol):
    """The `next` of a generator on turn.step, which gives the reply's chunks as they arrive."""

    def __call__(self, e: Event) -> AsyncIterator[Answer]: ...


class Plugin(Protocol):
    name: str
    root: str


class Tool(Protocol):
    def call(self, *, tool: str, **arguments: Any) -> Awaitable[Answer]: ...
    def check(self, *, tool: str, input: Mapping[str, Any]) -> Awaitable[Answer]: ...
    def register(
        self,
        *,
        name: str,
        description: str,
        input_schema: Mapping[str, Any] = ...,
        is_read_only: bool = ...,
    ) -> Awaitable[Answer]: ...
    def list(self) -> Awaitable[Sequence[Answer]]: ...


class Agent(Protocol):
    def spawn(
        self, *, prompt: str, description: str = ..., subagent_type: str = ..., model: str = ...
    ) -> Awaitable[Answer]: ...
    def register(
        self,
        *,
        name: str,
        description: str,
        prompt: str = ...,
        model: str = ...,
        tools: Sequence[str] = ...,
        disallowed_tools: Sequence[str] = ...,
        effort: str = ...,
        max_turns: int = ...,
    ) -> Awaitable[Answer]: ...
    def limits(self) -> Awaitable[Answer]: ...
    def list(self) -> Awaitable[Sequence[Answer]]: ...


class Command(Protocol):
    def register(
        self, *, name: str, description: str, argument_hint: str = ...
    ) -> Awaitable[Answer]: ...
    def run(self, *, command: str, args: str = ...) -> Awaitable[Answer]: ...
    def list(self) -> Awaitable[Sequence[Answer]]: ...


class Settings(Protocol):
    def read(self, *, source: str = ...) -> Awaitable[Answer]: ...


class Config(Protocol):
    def list(self) -> Awaitable[Sequence[Answer]]: ...
    def set(self, *, key: str, value: str | float | bool) -> Awaitable[Answer]: ...


class Mcp(Protocol):
    def connect(self, server: str, /) -> Awaitable[Answer]: ...
    def call(self, server: str, tool: str, args: Answer = ..., /) -> Awaitable[Answer]: ...


class Prompt(Protocol):
    def compose(
        self, *, model: str = ..., tools: Sequence[str] = ..., traits: Sequence[str] = ...
    ) -> Awaitable[Answer]: ...
    def submit(self, *, text: str) -> Awaitable[Answer]: ...


class Turn(Protocol):
    def abort(self, *, turn_id: str) -> Awaitable[None]: ...


class Compaction(Protocol):
    def queue(self, *, instructions: str = ...) -> Awaitable[None]: ...


class Model(Protocol):
    def complete(
        self,
        *,
        prompt: str,
        model: str = ...,
        system: str = ...,
        max_tokens: int = ...,
        effort: str = ...,
        timeout_ms: int = ...,
    ) -> Awaitable[Answer]: ...
    def fork(
        self, *, prompt: str, effort: str = ..., timeout_ms: int = ...
    ) -> Awaitable[Answer]: ...
    def classify(
        self, text: str, labels: Sequence[str], /, *, model: str = ...
    ) -> Awaitable[str | None]: ...


class Session(Protocol):
    def id(self) -> Awaitable[str]: ...
    def cwd(self) -> Awaitable[str]: ...
    def root(self) -> Awaitable[str]: ...
    def model(self) -> Awaitable[str]: ...
    def turns(self) -> Awaitable[int]: ...
    def usage(self) -> Awaitable[Answer]: ...
    @overload
    def messages(self, *, last: int = ...) -> Awaitable[list[Answer]]: ...
    @overload
    def messages(
        self, *, agent_id: str = ..., last: int = ..., after: str = ...
    ) -> Awaitable[list[Answer] | Answer]: ...
    def append(self, *, message: Mapping[str, Any], agent_id: str = ...) -> Awaitable[Answer]: ...
    def send(self, *, to: str | Mapping[str, str], text: str) -> Awaitable[Answer]: ...
    def surfaces(self) -> Awaitable[list[str]]: ...
    def repo(self) -> Awaitable[Answer | None]: ...
    def version(self) -> Awaitable[Answer]: ...
    def info(self) -> Awaitable[Answer]: ...
    def machine(self) -> Awaitable[Answer]: ...
    def redact(self, text: str, /) -> Awaitable[str]: ...
    def compact(self, *, instructions: str = ...) -> Awaitable[Answer]: ...
    def cd(self, directory: str, /) -> Awaitable[None]: ...
    def record(self, name: str, data: Any, /, *, version: int = ...) -> Awaitable[None]: ...


class State(Protocol):
    def get(self, ref: str | Mapping[str, str], /) -> Awaitable[Answer]: ...
    def set(
        self, ref: str | Mapping[str, str], value: Any, /, *, if_version: int = ...
    ) -> Awaitable[Answer]: ...


class Store(Protocol):
    def get(self, key: str, /) -> Awaitable[Any]: ...
    def entry(self, key: str, /) -> Awaitable[Answer]: ...
    def set(self, key: str, value: Any, /, *, if_version: int = ...) -> Awaitable[Answer]: ...
    def delete(self, key: str, /, *, if_version: int = ...) -> Awaitable[Answer]: ...
    def keys(self) -> Awaitable[list[str]]: ...


class Files(Protocol):
    def read(
        self,
        path: str,
        /,
        *,
        offset: int = ...,
        length: int = ...,
        base64: bool = ...,
        in_environment: bool = ...,
    ) -> Awaitable[str]: ...
    def write(self, path: str, text: str, /, *, in_environment: bool = ...) -> Awaitable[None]: ...
    def remove(self, path: str, /) -> Awaitable[None]: ...
    def rename(self, source: str, target: str, /) -> Awaitable[None]: ...
    def copy(self, source: str, target: str, /) -> Awaitable[None]: ...
    def exists(self, path: str, /, *, in_environment: bool = ...) -> Awaitable[bool]: ...
    def stat(self, path: str, /, *, in_environment: bool = ...) -> Awaitable[Answer]: ...
    def ancestors(
        self, *, names: Sequence[str], of: str = ..., below: str = ..., in_environment: bool = ...
    ) -> Awaitable[Sequence[Answer]]: ...
    def list(
        self, path: str = ..., /, *, in_environment: bool = ...
    ) -> Awaitable[Sequence[Answer]]: ...


class Program(Protocol):
    """It starts with the loop over it, which gives each piece's `stream` and `text`."""

    result: Answer | None  # Its `code` and `signal`, once it has ended.

    def __aiter__(self) -> AsyncIterator[Answer]: ...
    def stop(self) -> Awaitable[None]: ...


class Process(Protocol):
    def spawn(
        self,
        argv: Sequence[str],
        /,
        *,
        cwd: str = ...,
        env: Mapping[str, str] = ...,
        input: str = ...,
    ) -> Program: ...
    def run(
        self,
        argv: Sequence[str],
        /,
        *,
        cwd: str = ...,
        env: Mapping[str, str] = ...,
        stdin: str = ...,
        in_environment: bool = ...,
        timeout_ms: int = ...,
        read_only: bool = ...,
    ) -> Awaitable[Answer]: ...


class Http(Protocol):
    def fetch(
        self,
        url: str,
        /,
        *,
        method: str = ...,
        headers: Mapping[str, str] = ...,
        body: str = ...,
        socket_path: str = ...,
    ) -> Awaitable[Answer]: ...


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def now(self) -> Awaitable[int]: ...
    def sleep(self, ms: float, /) -> Awaitable[None]: ...
    def after(self, ms: float, callback: Callable[[], object], /) -> Timer: ...
    def every(self, ms: float, callback: Callable[[], object], /) -> Timer: ...


class ShellRedirect(TypedDict):
    path: str
    writes: bool


class ShellCommand(TypedDict):
    """One simple command. A word that is known only when it runs is as it was written."""

    program: str  # Without its folder. Empty if there are only redirections.
    args: list[str]
    subcommand: str | None  # Past the global options, if the program is known to have any.
    flags: list[str]  # Split. Where the program's flags are known, "-f" brings "--force".
    operands: list[str]
    redirects: list[ShellRedirect]
    isKnown: bool  # False if some word is known only when it runs.


class ShellLine(TypedDict):
    commands: list[ShellCommand]  # A wrapper such as `sudo` is followed by what it runs.
    isComplete: bool  # If not, it may run commands that are not listed.
    isKnown: bool  # Whether it is complete, and each of its commands is known.


class Shell(Protocol):
    def parse(self, command: str, /) -> Awaitable[ShellLine]: ...


class Random(Protocol):
    def bytes(self, count: int, /) -> Awaitable[str]: ...  # In hexadecimal.


class Env(Protocol):
    def get(self, name: str, /) -> Awaitable[str | None]: ...
    def set(self, name: str, value: str | None, /) -> Awaitable[None]: ...


class Ui(Protocol):
    def invalidate(self, event: str, /) -> Awaitable[None]: ...
    def log(self, text: str, /, *, to: str = ...) -> Awaitable[None]: ...
    def status(self, text: str | None, /) -> Awaitable[None]: ...
    def toast(self, text: str, /) -> Awaitable[None]: ...
    def ask(
        self, question: str, options: Sequence[str], /, *, multi_select: bool = ...
    ) -> Awaitable[str]: ...


class Host(Protocol):
    plugin: Plugin
    tool: Tool
    agent: Agent
    command: Command
    prompt: Prompt
    settings: Settings
    config: Config
    mcp: Mcp
    model: Model
    turn: Turn
    compaction: Compaction
    session: Session
    state: State
    store: Store
    fs: Files
    process: Process
    http: Http
    clock: Clock
    shell: Shell
    random: Random
    env: Env
    ui: Ui


Hook = (
    Callable[[Host, Event, Next], Awaitable[Answer]]
    | Callable[[Host, Event, StepNext], AsyncIterator[Answer]]
)
Catch = Callable[[Host, Event, Next], Awaitable[Answer | None]]


class Registration(Protocol):
    def catch(self, recover: Catch, /) -> Catch:
        """Runs in the place of a hook that failed before `next`. None lets the event go on."""


class On(Protocol):
    """Adds a hook. Without one, it is a decorator."""

    @overload
    def __call__(self, event: str, matcher: Matcher = ..., /) -> Callable[[Hook], Registration]: ...
    @overload
    def __call__(self, event: str, hook: Hook, /) -> Registration: ...
    @overload
    def __call__(self, event: str, matcher: Matcher, hook: Hook, /) -> Registration: ...
