"""Tells `return await next(e)`, which the engine can finish alone, from other uses of `next`."""

from __future__ import annotations

import dis
import itertools
from functools import lru_cache
from types import CodeType

# What follows GET_AWAITABLE, in any version. An instruction that is not known costs only speed.
AWAITING = {
    "LOAD_CONST",
    "PUSH_NULL",
    "YIELD_FROM",
    "SEND",
    "YIELD_VALUE",
    "RESUME",
    "JUMP_BACKWARD_NO_INTERRUPT",
    "END_SEND",
}


@lru_cache(maxsize=1024)
def only_returns(code: CodeType, offset: int) -> bool:
    """Whether `code` does no more with its call at `offset` than to await it and return that."""
    instructions = list(dis.get_instructions(code))
    if any(each.opname == "PUSH_EXC_INFO" for each in instructions):
        return False  # It may be waiting for an exception.
    after = [each.opname for each in instructions if each.offset > offset]
    rest = list(itertools.dropwhile(AWAITING.__contains__, after[1:]))
    return after[:1] == ["GET_AWAITABLE"] and rest[:1] == ["RETURN_VALUE"]


async def passed_on(e: object) -> object:
    return {"$next": {"e": e}}
