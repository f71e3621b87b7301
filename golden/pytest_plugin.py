"""The pytest plugin: collects conversation files, takes the update flag, and fails a test on an unread report.

It is loaded in every project, so it imports the rest of golden only once it meets a `[tool.golden]` or a report.
"""

import os
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from golden.errors import GoldenError
from golden.session import session

_FLAG = "--golden-update"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("golden").addoption(
        _FLAG, action="store_true", help="re-record golden's conversation files (also --update, if that is free)"
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    if (ours := _settings(early_config.rootpath)) and ours.settings.env:
        from golden.player.early_reads import watching

        early_config.add_cleanup((undo := ExitStack()).close)
        undo.enter_context(watching(ours))
    yield
    # `--update` is never registered, so that it cannot clash. It is translated if nobody turns out to own it.
    if "--update" in args and "--update" in parser.parse_known_and_unknown_args(args)[1]:
        args[:] = [_FLAG if arg == "--update" else arg for arg in args]


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Plugin(config), "golden-session")


class _Plugin:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._settings = cache(_settings)
        self._runner: Any = None
        self._patches, self._is_patched = ExitStack(), False
        config.add_cleanup(self._patches.close)
        self._changes: list[Any] = []
        self._problems: list[Any] = []
        self._partial: set[str] = set()
        self._complaints: list[str] = []
        outer = vars(session).copy()  # pytest may be running inside pytest.
        config.add_cleanup(lambda: vars(session).update(outer))
        vars(session).update(vars(type(session)()), update=config.getoption(_FLAG))

    def run(self, coroutine: Any, *, keep_patches: bool) -> Any:
        """Installing the patches is a tenth of a check, so they stay between files that have no fixtures."""
        from golden import patching

        if keep_patches and not self._is_patched:
            self._patches.enter_context(patching.installed())
            self._is_patched = True
        if self._runner is None:
            from golden.blocking import Runner

            self._runner = Runner()
            self._config.add_cleanup(self._runner.close)
        return self._runner.run(coroutine)

    def pytest_sessionstart(self) -> None:
        """A run of everything covers `paths`, though `testpaths` leave them out."""
        config, here = self._config, self._config.invocation_params.dir
        if not (ours := self._settings(config.rootpath)):
            return
        from golden.conversation.reading import find

        is_everything = config.args_source is not pytest.Config.ArgsSource.ARGS and here == config.rootpath
        for path in ours.paths:
            is_asked_for = any(path.is_relative_to(os.path.normpath(here / arg)) for arg in config.args)
            if not (is_everything or is_asked_for):
                continue
            try:
                find(path)
            except GoldenError as error:
                if ours.settings.paths is not None or path.exists():
                    self._complaints.append(str(error))
                continue
            if not is_asked_for:
                config.args.append(str(path))

    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> bool | None:
        """`norecursedirs` must not hide conversations, as it would those in `.golden` or `conversations/build`."""
        if collection_path.suffix == ".json" or not (ours := self._settings(collection_path.parent)):
            return None
        is_skipped = any(fnmatch(collection_path.name, pattern) for pattern in config.getini("norecursedirs"))
        is_ignored = str(collection_path) in map(os.path.abspath, config.getoption("ignore") or ())
        if is_skipped and not is_ignored and collection_path.is_dir():
            leads_to_some = any(path.is_relative_to(collection_path) for path in ours.paths)
            return False if leads_to_some or ours.covers(collection_path / "any.json") else None
        return None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if file_path.suffix.lower() != ".json":
            return None
        ours = self._settings(file_path.parent) or self._settings(self._config.invocation_params.dir)
        return ConversationFile.from_parent(parent, path=file_path) if ours and ours.covers(file_path) else None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        session.in_test = True
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        yield
        _fail_if_unread()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> Generator[None, None, None]:
        if not isinstance(nextitem, Conversation) or nextitem.fixturenames:
            self._patches.close()
            self._is_patched = False
        try:
            yield
            _fail_if_unread()
        finally:
            session.in_test = False
            session.notices.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        if session.notices and not report.passed:
            report.sections += [("golden", notice.text) for notice in session.notices if notice.text]
            session.notices.clear()
        problems = session.problems if report.failed else []
        if session.changes or session.partial or problems:  # On the report, they reach xdist's controller.
            report.golden = [list(map(tuple, session.changes)), list(map(tuple, problems)), session.partial]
            session.changes, session.partial = [], []
        if problems or report.when == "teardown":
            session.problems = []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        changes, problems, partial = getattr(report, "golden", ((), (), ()))
        self._changes += map(tuple, changes)
        self._problems += map(tuple, problems)
        self._partial.update(partial)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._complaints and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        yield  # After pytest's own list of failures, so that it is the last thing on the screen.
        if not (self._changes or self._problems or self._partial or self._complaints):
            return
        from golden.reports.colour import for_terminal

        for number, text in enumerate(self._summary()):
            if not number:
                terminalreporter.section("golden")
            terminalreporter.line(for_terminal(text) if terminalreporter.hasmarkup else text)

    def _summary(self) -> Iterator[str]:
        from golden.reports.summary import Entry, partial_notice, summarise, updated_notice
        from golden.reports.text import printable

        def in_order(found: list[Any]) -> list[Entry]:
            return sorted(map(Entry._make, dict.fromkeys(found)), key=lambda entry: entry.path)

        changes, problems = in_order(self._changes), in_order(self._problems)
        is_widespread = len({entry.path for entry in problems}) > 1  # One file's are just above, as its failure.
        yield from summarise(changes)
        if is_widespread:
            yield from summarise(problems)
        if self._partial:
            yield partial_notice(len(self._partial))
        if changes:
            yield updated_notice(len({entry.path for entry in changes}))
        if is_widespread:
            yield "If the bot is right, re-record: golden review, or pytest --golden-update"
        yield from (printable(f"FAILED {complaint}") for complaint in self._complaints)


class ConversationFile(pytest.Module):
    """An empty module with one test function, so that autouse fixtures of every scope apply."""

    def collect(self) -> Iterator[pytest.Item]:
        from golden.checking import check

        self.obj = ModuleType(self.path.stem)
        self.obj.__file__ = str(self.path)
        plugin: Any = self.config.pluginmanager.get_plugin("golden-session")

        def replay() -> None:
            try:
                plugin.run(check(self.path), keep_patches=not item.fixturenames)  # Left unread, it fails the test.
                return
            except GoldenError as error:
                message = str(error)
            pytest.fail(message, pytrace=False)

        yield (item := Conversation.from_parent(self, name=self.path.stem, callobj=replay))


class Conversation(pytest.Function):
    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


def _fail_if_unread() -> None:
    if unread := [notice for notice in session.notices if not notice.read]:
        session.notices.clear()
        pytest.fail("\n".join(notice.text for notice in unread), pytrace=False)


def _settings(folder: Path) -> Any:
    """The configuration for a folder. golden is not imported unless some pyproject.toml mentions it."""
    files = (parent / "pyproject.toml" for parent in (folder, *folder.parents))
    if not any(file.is_file() and b"golden" in file.read_bytes() for file in files):
        return None
    from golden.config import nearest

    try:
        return nearest(folder)
    except GoldenError as error:
        raise pytest.UsageError(str(error)) from None
