"""What a mod iterates over: the chunks of a step, and the output of a program."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from typing import Any

Ask = Callable[..., Awaitable[Any]]


class Step:
    """The `next` of turn.step in a generator. It can also be awaited, for its result."""

    def __init__(self, result: Awaitable[Any], read: Ask) -> None:
        self.result = result
        self._read = read

    def __await__(self) -> Generator[Any, None, Any]:
        return self.result.__await__()

    async def __aiter__(self) -> AsyncIterator[Any]:
        while chunks := await self._read():
            for chunk in chunks:
                yield chunk
        await self.result
        for chunk in await self._read(rest=True):
            yield chunk


class Program:
    """It starts when its output is first asked for. `result` is None until it has ended."""

    def __init__(self, call: Ask, request: object) -> None:
        self.result: Any = None
        self._call = call
        self._request = request
        self._id: str | None = None
        self._pieces: list[Any] = []
        self._is_stopped = False

    def __aiter__(self) -> Program:
        return self

    async def __anext__(self) -> Any:
        while not self._pieces:
            if self.result or self._is_stopped:
                raise StopAsyncIteration
            self._id = self._id or await self._call("process.spawn", self._request)
            news = await self._call("process.read", self._id)
            self._pieces, self.result = news["pieces"], news.get("result")
        return self._pieces.pop(0)

    async def stop(self) -> None:
        self._is_stopped = True
        if self._id and not self.result:
            await self._call("process.stop", self._id)
