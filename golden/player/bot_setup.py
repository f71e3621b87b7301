"""Finds a play's bot and starts to watch its tools, importing them if no earlier play has."""

import inspect
import os
import sys
from contextlib import ExitStack, nullcontext
from contextvars import copy_context
from functools import lru_cache, partial
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

from golden import tracebacks
from golden.bots import terminal
from golden.bots.frameworks import LIBRARY_MODULES, smolagents
from golden.clock.threads import ThreadWait
from golden.clock.timeline import Clock, Driver
from golden.clock.watchdog import Halted
from golden.clock.workers import Worker
from golden.config import Config, is_code_name
from golden.conversation.times import DEFAULT_START, instant, seconds
from golden.conversation.types import MCP, Conversation, is_url_stub
from golden.errors import GoldenError
from golden.isolation import project_modules
from golden.isolation.project_state import ProjectState
from golden.patching.code_swap import watched
from golden.patching.import_hook import on_import
from golden.player import tools
from golden.player.recorder import Recorder
from golden.providers import PROVIDERS
from golden.state import process, scoped
from golden.values import suggestion

_LEAST_START_LIMIT = 60


def new_clock(config: Config, start: str, *, importing: bool = False) -> Clock:
    settings = config.settings
    return Clock(
        instant(start), seconds(settings.grace), LIBRARY_MODULES, real=settings.clock == "real", importing=importing
    )


def start_limit(config: Config) -> float:
    """Return the real seconds that importing the bot, or starting its program, may take."""
    return max(_LEAST_START_LIMIT, seconds(config.settings.timeout))


def check_names(conversation: Conversation, config: Config) -> None:
    """Raise GoldenError if a stub names no watched tool, or `allow_requests` no rule."""
    known = list(config.settings.tools)
    for stubs in (config.settings.stubs, conversation.stubs, *(turn.stubs for turn in conversation.turns)):
        for key in stubs:
            if not is_url_stub(key) and not key.startswith(MCP) and key not in known:
                raise GoldenError(f"the stub {key!r} is not a name in [tool.golden.tools]. {suggestion(key, known)}")
    for name in config.settings.allow_requests:
        if name not in (known := sorted({rule.name for each in PROVIDERS for rule in each.REFUSALS.rules})):
            raise GoldenError(f"{name!r} in `allow_requests` is not the name of a rule. {suggestion(name, known)}")


def classes_of(*things: object) -> tuple[type, ...]:
    """Return the class that each is, is an instance of, or is a bound method of."""
    bare = (thing.func if isinstance(thing, partial) else thing for thing in things)
    holders = (thing.__self__ if inspect.ismethod(thing) else thing for thing in bare)
    return tuple(holder if isinstance(holder, type) else type(holder) for holder in holders)


class Loader:
    def __init__(self, config: Config, recorder: Recorder, project: ProjectState) -> None:
        self._config, self._recorder, self._project = config, recorder, project
        self.tools: dict[FunctionType, str] = {}  # Each watched function, with its name in the configuration.
        self.undo = ExitStack()

    async def load(self, bot: object, driver: Driver) -> list[Any]:
        """Import the bot and watch its tools. Return the module or class that holds it, if known, and the bot."""
        root, program = self._config.root, None
        if terminal.is_program(bot):
            self.undo.enter_context(project_modules.forgetting_modules(root))
            on_exit = partial(self._recorder.note_call, {"exit": 0})
            tmp = self._project.scratch.tmp() if "{tmp}" in str(bot) else ""
            bot = program = terminal.Program(
                str(bot), root, tmp, self._recorder.clock, on_exit, partial(self._recorder.note, "printed")
            )
        await self._import([bot] if isinstance(bot, str) else [], driver, is_forgotten=bool(program))
        for kept in self._config.settings.keep:
            if kept.partition(":")[0] in sys.modules:
                project_modules.resolve(kept, root)  # It raises if the name is misspelt.
        self._watch_tools()
        if program and (name := next((name for tool, name in self.tools.items() if program.defines(tool)), None)):
            path = self._config.settings.tools[name]
            raise GoldenError(f"the tool {path!r} is defined anew each time the program runs. Move it to a module.")
        return project_modules.resolve(bot, root)[-2:] if isinstance(bot, str) else [None, bot]

    def _watch_tools(self) -> None:
        """Watch each configured tool. If its file is also imported under another name, that copy is watched too."""
        if not (named := self._config.settings.tools):
            return
        for name, path in named.items():
            self._watch(name, project_modules.resolve(path, self._config.root)[-1])
        endings = frozenset(path.partition(":")[0].rpartition(".")[2] for path in named.values())
        for module in _modules_ending(endings, len(sys.modules)):
            self._watch_copies(module, sys.modules.get(module))
        self.undo.enter_context(on_import(lambda module: module.rpartition(".")[2] in endings, self._watch_copies))

    def _watch_copies(self, module_name: str, module: ModuleType | None) -> None:
        for name, path in self._config.settings.tools.items():
            original, _, attribute = path.partition(":")
            if module_name != original and _is_same_file(module, sys.modules.get(original)):
                self._watch(name, attrgetter(attribute)(module), f"{module_name}:{attribute}")

    def _watch(self, name: str, tool: Any, path: str | None = None) -> None:
        function = tools.function_of(path or self._config.settings.tools[name], smolagents.unwrap_tool(tool))
        self.tools[function] = name
        self._recorder.transcript.watched.setdefault(function.__name__, name)
        self._recorder.transcript.watched[name] = name
        self.undo.enter_context(watched(function, tools.intercept))

    async def _import(self, names: list[str], driver: Driver, *, is_forgotten: bool) -> None:
        """Import the modules of these names and of the watched tools, unless an earlier play has."""
        settings = self._config.settings
        names = [*names, *settings.tools.values(), *filter(is_code_name, settings.state.values())]
        root, folder = self._config.root, os.getcwd()
        if not all(project_modules.is_imported(name, root) for name in names):
            await driver.call_blocking(partial(copy_context().run, self._import_separately, names, is_forgotten))
            self._project.clear_caches()
        key = root, frozenset(name.partition(":")[0] for name in names)
        if os.getcwd() != folder:
            process.imports.folders[key] = os.getcwd()
        elif moved := process.imports.folders.get(key):
            os.chdir(moved)

    def _import_separately(self, names: list[str], is_forgotten: bool) -> None:
        """Import on a separate clock, and record nothing, so that the play which imports is like every other."""
        recorder, clock = self._recorder, new_clock(self._config, DEFAULT_START, importing=True)
        if error := process.imports.endless.get(key := (self._config.root, *names)):
            raise GoldenError(error)
        clock.allow(limit := start_limit(self._config))
        lasting = nullcontext() if is_forgotten else self._project.importing()
        try:
            with recorder.muted(), lasting, scoped(clock=clock), clock.workers.running(Worker()):
                for name in names:
                    project_modules.resolve(name, self._config.root)
                if len(clock.workers) > 1:  # Let its threads get as far as waiting for work.
                    ThreadWait(clock).wait(0, position=())
        except Halted:
            where = tracebacks.as_text(clock.watchdog.fault.traceback if clock.watchdog.fault else [])
            process.imports.endless[key] = (
                "importing the bot did not finish. If it starts a server or a loop, put that under "
                f"`if __name__ == '__main__':`. If it needs more than {limit:g} s, raise `timeout`.\n{where}"
            )
            raise GoldenError(process.imports.endless[key]) from None
        finally:
            clock.close()
            recorder.learn_secrets()  # An import that fails may quote one that it has just loaded.
        if recorder.turn.steps("model"):
            raise GoldenError("the bot calls a model as it is imported, which happens just once. Do it in a factory.")
        recorder.turn.trace.clear()


@lru_cache(maxsize=8)
def _modules_ending(endings: frozenset[str], modules: int) -> list[str]:
    """List the modules with these last names. `modules` is their total, so the cache is renewed when that changes."""
    return [name for name in list(sys.modules) if name.rpartition(".")[2] in endings]


def _is_same_file(*modules: ModuleType | None) -> bool:
    paths = [str(getattr(module, "__file__", None)) for module in modules]
    return all(map(os.path.isfile, paths)) and os.path.samefile(*paths)
