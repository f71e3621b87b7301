"""Fails a test on an unread report, and sums up the run by cause."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from golden.errors import GoldenError
from golden.state import process
lazy from golden.conversation.prompts.tidying import tidy
lazy from golden.reports.styles import for_terminal, plain
lazy from golden.reports.summary import Entry, describe_tidying, partial_notice, summarise, updated_notice
lazy from golden.reports.text import printable


class RunHooks:
    def __init__(self, path_errors: list[str]) -> None:
        self._path_errors = path_errors
        self._changes: list[Any] = []
        self._problems: list[Any] = []
        self._partial: set[str] = set()
        self._updated: list[str] = []
        self._tidied: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        process.pytest.in_test = True
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None]:
        yield
        _fail_if_unread()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        try:
            yield
            _fail_if_unread()
        finally:
            process.pytest.in_test = False
            process.pytest.notices.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report, run = (yield), process.pytest
        if run.notices and not report.passed:
            report.sections += [("golden", notice.text) for notice in run.notices if notice.text]
            run.notices.clear()
        problems = run.problems if report.failed else []
        if run.changes or run.partial or run.updated or problems:  # On the report, they reach xdist's controller.
            report.golden = [list(map(tuple, run.changes)), list(map(tuple, problems)), run.partial, run.updated]
            run.changes, run.partial, run.updated = [], [], []
        if problems or report.when == "teardown":
            run.problems = []
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        changes, problems, partial, updated = getattr(report, "golden", ((), (), (), ()))
        self._changes += map(tuple, changes)
        self._problems += map(tuple, problems)
        self._partial.update(partial)
        self._updated += updated

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_xdist_worker = hasattr(session.config, "workerinput")
        if self._updated and not is_xdist_worker:
            try:
                self._tidied += describe_tidying(tidy(map(Path, self._updated)))
            except GoldenError as error:
                self._path_errors.append(str(error))
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None]:
        yield  # After pytest's own list of failures, so that it is the last thing on the screen.
        if not (self._changes or self._problems or self._partial or self._tidied or self._path_errors):
            return
        for number, text in enumerate(self._summary()):
            if not number:
                terminalreporter.section("golden")
            terminalreporter.line(for_terminal(text) if terminalreporter.hasmarkup else plain(text))

    def _summary(self) -> Iterator[Any]:
        unique = (map(Entry._make, dict.fromkeys(found)) for found in (self._changes, self._problems))
        changes, problems = (sorted(found, key=lambda entry: entry.path) for found in unique)
        is_widespread = len({entry.path for entry in problems}) > 1  # pytest has just shown those of a single file.
        yield from summarise(changes)
        if is_widespread:
            yield from summarise(problems)
        if self._partial:
            yield partial_notice(len(self._partial))
        yield from self._tidied
        if changes:
            yield updated_notice(len({entry.path for entry in changes}))
        if is_widespread:
            yield "If the bot is right, re-record: golden review, or pytest --golden-update"
        yield from (printable(f"FAILED {error}") for error in self._path_errors)


def _fail_if_unread() -> None:
    if unread := [notice for notice in process.pytest.notices if not notice.read]:
        process.pytest.notices.clear()
        pytest.fail("\n".join(notice.text for notice in unread), pytrace=False)
