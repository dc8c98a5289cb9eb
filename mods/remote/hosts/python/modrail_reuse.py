"""Loads a mod afresh for each opening, and puts the process back as it was before."""

from __future__ import annotations

import asyncio
import builtins
import gc
import importlib.machinery
import importlib.util
import logging
import os
import re
import resource
import sys
import threading
from collections.abc import Mapping
from functools import cache
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

OPENINGS_MAX = 5000
GROWTH_KIB_MAX = 256 * 1024
HOST_FOLDER = os.path.dirname(__file__) + os.sep
STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
INSTALLED = re.compile("/(site|dist)-packages/")
MAY_READ_TRACE = re.compile(rb"\.trace\b")
# By naming it, by starting a program that is given the event, or in a file that is yet to be seen.
MAY_READ_TRANSCRIPT = re.compile(
    rb"transcript|subprocess|popen|system|import_module|^[ \t]+(from \S+ )?import |[:;] *import ",
    re.IGNORECASE | re.MULTILINE,
)


@cache
def is_shared(path: str) -> bool:
    """Whether a file is Python's, the host's or an installed package's, and so is loaded once."""
    return path.startswith((HOST_FOLDER, STANDARD_FOLDER)) or bool(INSTALLED.search(path))


def peak_kib() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Sources:
    """Finds and compiles the mod's own files, once for each content."""

    def __init__(self) -> None:
        self.follows_edits = True
        self.may_read_transcript = False
        self.may_read_trace = False
        self.has_machine_code = False
        self.loaded: list[str] = []
        self._code: dict[str, tuple[bytes, CodeType]] = {}
        self._found: dict[tuple[str, ...], ModuleSpec | None] = {}

    def find_spec(self, name: str, path: Any, target: object = None) -> ModuleSpec | None:
        key = (name, *(path or sys.path))
        if self.follows_edits or key not in self._found:
            later = sys.meta_path[sys.meta_path.index(self) + 1 :]
            specs = (finder.find_spec(name, path) for finder in later)
            self._found[key] = next(filter(None, specs), None)
        found = self._found[key]
        if found is None:
            return None
        place = found.origin or next(iter(found.submodule_search_locations or ()), "")
        package = name.rpartition(".")[0]
        if not place or is_shared(place) or (package and package not in self.loaded):
            self.may_read_transcript |= bool(INSTALLED.search(place))
            return found
        self.loaded.append(name)
        if isinstance(found.loader, importlib.machinery.SourceFileLoader):
            return self.spec_of(name, place)
        self.has_machine_code |= found.origin is not None
        return found

    def spec_of(self, name: str, path: str) -> ModuleSpec:
        spec = importlib.util.spec_from_file_location(name, path, loader=Loader(name, path, self))
        assert spec
        return spec

    def code_of(self, path: str) -> CodeType:
        known = self._code.get(path)
        if self.follows_edits or not known:
            with open(path, "rb") as file:
                text = file.read()
            if not known or known[0] != text:
                known = self._code[path] = (text, compile(text, path, "exec", dont_inherit=True))
                self.may_read_transcript |= bool(MAY_READ_TRANSCRIPT.search(text))
                self.may_read_trace |= bool(MAY_READ_TRACE.search(text))
        return known[1]


class Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, sources: Sources) -> None:
        super().__init__(name, path)
        self._sources = sources

    def get_code(self, fullname: str) -> CodeType:
        return self._sources.code_of(self.path)


class Loop(asyncio.SelectorEventLoop):
    """Knows what waits for a time."""

    timers: list[asyncio.TimerHandle] | None = None

    def call_at(self, when: float, callback: Any, *args: Any, context: Any = None) -> Any:  # type: ignore[override]
        timer = super().call_at(when, callback, *args, context=context)
        if self.timers is not None:
            self.timers.append(timer)
        return timer


class Reuse:
    def __init__(self, loop: Loop, descriptor: int) -> None:
        self.sources = Sources()
        self._loop = loop
        self._descriptor = descriptor
        self._openings = 0
        self._first_given: Mapping[str, str] = {}
        self._variables = dict(os.environ)
        self._entered_variables: object = None
        self._path = [*sys.path]
        self._builtins = set(vars(builtins))
        self._streams = (sys.stdout, sys.stderr)
        self._umask = os.umask(0o077)
        os.umask(self._umask)
        self._kib = peak_kib()
        self._free_descriptor = self._first_free_descriptor()
        sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), self.sources)

    def load(self, file: str) -> ModuleType:
        sys.path.append(os.path.dirname(file))  # Last, so that secrets.py does not hide Python's.
        spec = self.sources.spec_of("modrail_mod", file)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        self.sources.loaded.append(spec.name)
        exec(self.sources.code_of(file), vars(module))
        return module

    def enter(self, loan: Mapping[str, Any]) -> None:
        given = loan.get("environment", {})
        if self._openings == 0:  # This process was started with these.
            self._first_given = given
        self._openings += 1
        self._loop.timers = []
        self.sources.follows_edits = loan.get("followsEdits", False)
        if self.sources.follows_edits:
            importlib.invalidate_caches()
        os.chdir(loan["directory"])
        # To decode all the variables would take longer than a short session does.
        encoded = vars(os.environ)["_data"]
        if given or encoded != self._entered_variables:
            self._set_variables(given)
            self._entered_variables = dict(encoded)

    async def leave(self) -> bool:
        """Says whether nothing of the opening is left."""
        own_tasks = {asyncio.current_task()}
        if strays := asyncio.all_tasks() - own_tasks:
            for task in strays:
                task.cancel()
            await asyncio.wait(strays, timeout=0.01)
            if asyncio.all_tasks() - own_tasks:
                return False
        for timer in self._loop.timers or ():
            timer.cancel()
        self._forget_modules()
        os.umask(self._umask)
        if self._first_free_descriptor() != self._free_descriptor:
            gc.collect()  # It closes what the modules had open.
        return (
            self._openings < OPENINGS_MAX
            and not self.sources.has_machine_code
            and threading.active_count() == 1
            and self._first_free_descriptor() == self._free_descriptor
            and peak_kib() < self._kib + GROWTH_KIB_MAX
        )

    def _set_variables(self, given: Mapping[str, str]) -> None:
        """Only the differences count, since a wrapper around Python may have set its own."""
        wanted = dict(self._variables)
        for name in self._first_given.keys() - given.keys():
            wanted.pop(name, None)
        wanted.update(given.items() - self._first_given.items())
        for name in os.environ.keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(wanted.items() - os.environ.items())

    def _forget_modules(self) -> None:
        while self.sources.loaded:
            sys.modules.pop(self.sources.loaded.pop(), None)
        sys.path[:] = self._path
        sys.stdout, sys.stderr = self._streams
        for name in vars(builtins).keys() - self._builtins:
            delattr(builtins, name)
        for logger in (logging.root, *logging.root.manager.loggerDict.values()):
            for handler in [*getattr(logger, "handlers", ())]:
                if isinstance(logger, logging.Logger) and type(handler) is not logging.NullHandler:
                    logger.removeHandler(handler)
                    handler.close()

    def _first_free_descriptor(self) -> int:
        """It moves if a file, a socket or a child's pipe was left open."""
        number = os.dup(self._descriptor)
        os.close(number)
        return number
