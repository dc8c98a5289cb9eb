"""Runs one Python mod for the engine, over JSON-RPC on stdin and stdout."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import itertools
import json
import os
import re
import sys
import traceback
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from modrail import HostError
from modrail_passing import only_returns, passed_on
from modrail_reuse import Loop, Reuse
from modrail_streams import Program, Step

READ_BYTES_MAX = 64 * 1024
SETTLING_TURNS = 8  # Of the loop, so that a ping is answered after all that was ready to run.
REGEX_FLAGS = {"i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
Function = Callable[..., Any]


def encoded(value: object) -> object:
    if isinstance(value, re.Pattern):
        flags = "".join(letter for letter, flag in REGEX_FLAGS.items() if value.flags & flag)
        return {"$regex": value.pattern, "flags": flags}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


ENCODER = json.JSONEncoder(default=encoded, ensure_ascii=False, allow_nan=False)


def described(error: BaseException) -> str:
    """The message, with the innermost place that is the mod's own. It has no path."""
    not_own = (os.path.dirname(__file__), os.path.dirname(os.__file__), "<")
    places = traceback.extract_tb(error.__traceback__)
    own = [place for place in places if not place.filename.startswith(not_own)]
    where = f" ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"


async def result_of(returned: Any) -> Any:
    return await returned if inspect.isawaitable(returned) else returned


async def take_trace(traced: asyncio.Future[Any], members_of_next: dict[str, Any]) -> Any:
    response = await traced
    members_of_next["trace"] = response["trace"]
    return response["answer"]


class Peer:
    """Takes the streams for itself, so that the mod's prints go to stderr."""

    def __init__(self) -> None:
        self.input = os.dup(0)
        self.output = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self.ids = itertools.count(1)
        self.waiting: dict[int, asyncio.Future[Any]] = {}

    def send(self, **members: object) -> None:
        text = ENCODER.encode({"jsonrpc": "2.0", **members})
        self.output.write(text.encode(errors="replace") + b"\n")
        self.output.flush()

    def request(self, method: str, /, **params: object) -> asyncio.Future[Any]:
        number = next(self.ids)
        self.send(id=number, method=method, params=params)
        return self.waiting.setdefault(number, asyncio.get_running_loop().create_future())

    def settle(self, response: Mapping[str, Any]) -> None:
        future = self.waiting.pop(response["id"], None)
        if not future or future.cancelled():
            return
        if error := response.get("error"):
            future.set_exception(HostError(error["message"], error["data"]["code"]))
        else:
            future.set_result(response["result"])


class Frame:
    """One running hook or timer."""

    current: contextvars.ContextVar[Frame] = contextvars.ContextVar("frame")

    def __init__(self, number: int, of_timer: bool) -> None:
        self.number = number
        self.of_timer = of_timer
        self.task = asyncio.current_task()
        self.work: object = None  # What the hook has returned, such as its coroutine.
        Frame.current.set(self)

    def acting(self) -> int:
        """A host that was kept acts for whichever hook or timer is running."""
        current = Frame.current.get(self)
        ended = self.task is None or self.task.done()
        return current.number if ended or current.of_timer else self.number


class Members:
    def __init__(self, member: Callable[[str], object]) -> None:
        self._member = member

    def __getattr__(self, name: str) -> object:
        return self._member(name)


class Handler:
    def __init__(self, event: str, matcher: object, hook: Function) -> None:
        self.event = event
        self.matcher = matcher
        self.hook = hook
        self.recover: Function | None = None

    def catch(self, recover: Function) -> Function:
        self.recover = recover
        return recover


class Mod:
    """One opening. Each method that has no underscore is one of the protocol's."""

    def __init__(self, peer: Peer, reuse: Reuse) -> None:
        self._peer = peer
        self._reuse = reuse
        self._is_over = False
        self._passes = False
        self._plugin = SimpleNamespace()
        self._handlers: list[Handler] = []
        self._registered = False
        self._frames: dict[int, Frame] = {}
        self._timers: dict[int, Function] = {}
        self._names = itertools.count(1)  # Of timers and streams.

    async def initialize(self, params: Mapping[str, Any]) -> object:
        self._plugin = SimpleNamespace(name=params["name"], root=params["root"])
        if loan := params.get("loan"):
            self._reuse.enter(loan)
            self._passes = loan.get("passes", False)
        module = self._reuse.load(params["file"])
        if not hasattr(module, "register"):
            raise ImportError(f"{Path(params['file']).name} has no function called register")
        await result_of(module.register(self._on, params["options"]))
        self._registered = True
        return {
            "handlers": [
                {"event": each.event, "matcher": each.matcher, "catches": bool(each.recover)}
                for each in self._handlers
            ],
            "onFailure": getattr(module, "on_failure", "block"),
            "readsTranscript": self._reuse.sources.may_read_transcript,
        }

    async def release(self, _: object) -> bool:
        self._is_over = True
        self._handlers.clear()
        self._timers.clear()
        self._peer.waiting.clear()
        return await self._reuse.leave()

    async def handle(self, params: Mapping[str, Any]) -> object:
        frame = Frame(params["frame"], of_timer=False)
        handler = self._handlers[params["handler"]]
        function = handler.recover if handler.recover and "error" in params else handler.hook

        traces = self._reuse.sources.may_read_trace and "isPlain" not in params
        streams = params["event"] == "turn.step" and inspect.isasyncgenfunction(function)

        def ask(e: object, **more: object) -> object:
            if streams:
                more["stream"] = next(self._names)
            if traces:
                more["trace"] = True
            answer = self._request("next", frame=frame.number, e=e, **more)
            if traces:
                answer = asyncio.ensure_future(take_trace(answer, vars(go_on)))
            if not streams:
                return answer
            read = partial(self._request, "read", frame=frame.number, stream=more["stream"])
            return Step(answer, read)

        def go_on(e: object) -> object:
            if self._passes and "error" not in params:
                caller = sys._getframe(1)
                if caller is getattr(frame.work, "cr_frame", None) and only_returns(
                    caller.f_code, caller.f_lasti
                ):
                    return passed_on(e)
            return ask(e)

        vars(go_on).update(
            event=params["event"],
            origin=params["origin"],
            error=params.get("error"),
            budget_ms=params["budgetMs"],
            trace=[],
            to=lambda e, tier: ask(e, to=tier),
        )
        return await self._within(frame, lambda: function(self._host(frame), params["e"], go_on))

    async def fire(self, params: Mapping[str, Any]) -> None:
        if callback := self._timers.get(params["timer"]):
            await self._within(Frame(params["frame"], of_timer=True), callback)

    async def cancel(self, params: Mapping[str, Any]) -> None:
        if (frame := self._frames.get(params["frame"])) and frame.task:
            frame.task.cancel()

    async def warn(self, params: Mapping[str, Any]) -> None:
        print(params["text"], file=sys.stderr, flush=True)

    async def ping(self, _: object) -> None:
        for _ in range(SETTLING_TURNS):
            await asyncio.sleep(0)

    async def _within(self, frame: Frame, work: Function) -> object:
        self._frames[frame.number] = frame
        try:
            frame.work = work()
            if inspect.isasyncgen(frame.work):
                return await self._relay(frame, frame.work)
            return await result_of(frame.work)
        finally:
            del self._frames[frame.number]

    async def _relay(self, frame: Frame, generator: AsyncIterator[object]) -> object:
        """Only the chunks of a generator decide what is recorded."""
        chunks = []
        async for chunk in generator:
            chunks.append(chunk)
            if not self._is_over:
                self._peer.send(method="yield", params={"frame": frame.number, "chunk": chunk})
        return {"chunks": chunks} if chunks else None

    def _request(self, method: str, /, **params: object) -> asyncio.Future[Any]:
        if self._is_over:  # The frame's number may be another session's by now.
            return asyncio.get_running_loop().create_future()
        return self._peer.request(method, **params)

    def _on(self, event: str, *rest: Any) -> object:
        if self._registered:
            raise RuntimeError("hooks can be added only while the mod registers")
        if not rest or not callable(rest[-1]):
            return lambda hook: self._on(event, *rest, hook)
        self._handlers.append(Handler(event, rest[0] if len(rest) > 1 else {}, rest[-1]))
        return self._handlers[-1]

    def _host(self, frame: Frame) -> Members:
        def noun(name: str) -> object:
            if name == "plugin":
                return self._plugin
            return Members(
                lambda verb: (
                    lambda *given, **named: self._call(frame, f"{name}.{verb}", [*given], named)
                )
            )

        return Members(noun)

    def _call(
        self, frame: Frame, method: str, given: list[Any], named: Mapping[str, Any]
    ) -> object:
        if method in ("clock.after", "clock.every"):
            return self._set_timer(frame, method, *given)
        if method != "tool.call":
            named = {
                re.sub("_(.)", lambda found: found[1].upper(), key): named[key] for key in named
            }

        def call(name: str, *arguments: object) -> asyncio.Future[Any]:
            return self._request("call", frame=frame.acting(), method=name, args=arguments)

        if method == "process.spawn":
            return Program(call, {"argv": given[0], **named} if given else named)
        return call(method, *given, *([named] if named else []))

    def _set_timer(self, frame: Frame, method: str, delay_ms: float, callback: Function) -> object:
        number = next(self._names)

        def fire() -> object:
            if method == "clock.after":
                del self._timers[number]
            return callback()

        def cancel() -> None:
            if self._timers.pop(number, None):
                self._call(frame, "clock.cancel", [number], {})

        self._timers[number] = fire
        self._request("call", frame=frame.acting(), method=method, args=[delay_ms, number])
        return SimpleNamespace(cancel=cancel)


class Server:
    """Takes the engine's messages in their order, until it hangs up."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._peer = Peer()
        self._reuse = Reuse(loop, self._peer.input)
        self._mod = Mod(self._peer, self._reuse)
        self._unended = bytearray()
        self._lines: deque[bytearray] = deque()
        self._is_settling = False
        self._tasks: set[asyncio.Task[Any]] = set()  # The loop alone would let them be collected.
        loop.add_reader(self._peer.input, self._read)

    def _read(self) -> None:
        more = os.read(self._peer.input, READ_BYTES_MAX)
        if not more:
            self._loop.stop()
        self._unended += more
        if b"\n" in more:
            *lines, self._unended = self._unended.split(b"\n")
            self._lines.extend(lines)
            self._take()

    def _take(self) -> None:
        while self._lines and not self._is_settling:
            message = json.loads(self._lines.popleft().decode())
            if "method" not in message:
                self._peer.settle(message)
                # The order of what the mod asks next must not depend on how the responses arrive.
                if self._peer.waiting:
                    self._settle(SETTLING_TURNS)
                continue
            if message["method"] == "initialize":
                self._mod = Mod(self._peer, self._reuse)
            self._tasks.add(self._loop.create_task(self._answer(self._mod, message)))

    def _settle(self, turns: int) -> None:
        self._is_settling = turns > 0
        if turns > 0:
            self._loop.call_soon(self._settle, turns - 1)
        else:
            self._take()

    async def _answer(self, mod: Mod, message: Mapping[str, Any]) -> None:
        try:
            result = await getattr(mod, message["method"])(message["params"])
            if "id" in message:
                self._peer.send(id=message["id"], result=result)
        except (Exception, asyncio.CancelledError) as error:
            failure = {"code": -32000, "message": described(error)}
            self._peer.send(id=message.get("id"), error=failure)
        except SystemExit as leaving:
            os._exit(leaving.code if isinstance(leaving.code, int) else 1)
        finally:
            self._tasks.discard(asyncio.current_task())


def main() -> None:
    loop = Loop()
    asyncio.set_event_loop(loop)
    Server(loop)
    loop.run_forever()


if __name__ == "__main__":
    main()
