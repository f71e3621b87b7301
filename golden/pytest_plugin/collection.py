"""Makes a test of each conversation file."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from golden.errors import GoldenError
lazy from golden import patching
lazy from golden.checking import check
lazy from golden.config import nearest
lazy from golden.conversation.reading import find
lazy from golden.runner.event_loop import Runner

# A loose match for golden's table in a pyproject.toml, even a misnamed one, which spares parsing all the others.
_TABLE = re.compile(
    rb"""(\[\s*|\btools?\W+)golden(-conversations)?["']?\s*[].=]|^\s*golden\s*(\.|=\s*\{)""", re.MULTILINE
)


class Collection:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = cache(settings_for)
        self._runner: Any = None
        self._reopened: set[Path] = set()
        self._patches, self._is_patched = ExitStack(), False
        config.add_cleanup(self._patches.close)
        self.path_errors: list[str] = []  # About `paths`. They belong to no test, and fail the run.

    def run(self, coroutine: Any, *, keep_patches: bool) -> Any:
        """Run a check. Installing the patches is slow, so they stay between files that have no fixtures."""
        if keep_patches and not self._is_patched:
            self._patches.enter_context(patching.installed())
            self._is_patched = True
        if self._runner is None:
            self._runner = Runner()
            self._config.add_cleanup(self._runner.close)
        return self._runner.run(coroutine)

    def pytest_sessionstart(self) -> None:
        """Add the configured `paths` to a run of everything, even if `testpaths` leaves them out."""
        config, here = self._config, self._config.invocation_params.dir
        if not (ours := self._settings(config.rootpath)):
            return
        is_everything = config.args_source is not pytest.Config.ArgsSource.ARGS and here == config.rootpath
        for path in ours.paths:
            is_asked_for = any(path.is_relative_to(os.path.normpath(here / arg)) for arg in config.args)
            if not (is_everything or is_asked_for):
                continue
            try:
                find(path)
            except GoldenError as error:
                if ours.settings.paths is not None or path.exists():
                    self.path_errors.append(str(error))
                continue
            if not is_asked_for:
                config.args.append(str(path))

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """`norecursedirs` must not hide conversations, as it would those in `.golden`. It still hides other tests."""
        path, config = collection_path, self._config
        if path.suffix.lower() == ".json":
            return None
        is_inside = bool(self._reopened) and not self._reopened.isdisjoint(path.parents)
        if not is_inside and not any(map(path.match, config.getini("norecursedirs"))):
            return None
        if str(path) not in map(os.path.abspath, config.getoption("ignore") or ()) and self._has_conversations(path):
            self._reopened.add(path)
            return False
        return True if is_inside else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.suffix.lower() != ".json":
            return None
        ours = self._settings(file_path.parent) or self._settings(self._config.invocation_params.dir)
        return ConversationFile.from_parent(parent, path=file_path) if ours and ours.covers(file_path) else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> None:
        if not isinstance(nextitem, Conversation) or nextitem.fixturenames:
            self._patches.close()
            self._is_patched = False

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.path_errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _has_conversations(self, folder: Path) -> bool:
        if not folder.is_dir() or not (ours := self._settings(self._config.rootpath)):
            return False
        if any(path.is_relative_to(folder) for path in ours.paths):
            return True
        return ours.covers(folder / "any.json") and any(folder.rglob("*.json"))


class ConversationFile(pytest.Module):
    """An empty module with one test function, so that autouse fixtures of every scope apply."""

    def collect(self) -> Iterator[pytest.Item]:
        self.obj = ModuleType(self.path.stem)
        self.obj.__file__ = str(self.path)
        plugin: Any = self.config.pluginmanager.get_plugin("golden-collection")

        def replay() -> None:
            try:
                plugin.run(check(self.path), keep_patches=not item.fixturenames)  # Left unread, it fails the test.
                return
            except GoldenError as error:
                message = str(error)
            pytest.fail(message, pytrace=False)

        item = Conversation.from_parent(self, name=self.path.stem, callobj=replay)
        if self.config.pluginmanager.hasplugin("socket"):  # An event loop needs sockets, and golden has its own guard.
            item.add_marker("enable_socket")
        yield item


class Conversation(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


def settings_for(folder: Path) -> Any:
    """Return a folder's configuration. golden is not imported unless some pyproject.toml seems to have its table."""
    files = (parent / "pyproject.toml" for parent in (folder, *folder.parents))
    if not any(file.is_file() and _TABLE.search(file.read_bytes().replace(b"\0", b"")) for file in files):
        return None
    try:
        return nearest(folder)
    except GoldenError as error:
        raise pytest.UsageError(str(error)) from None
