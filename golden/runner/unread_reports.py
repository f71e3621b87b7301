"""Ties `check` to whatever is running it, so that a failing report which nobody reads still fails the test."""

import sys
import weakref
from collections.abc import Callable
from pathlib import Path

from golden.compare.outcome import Outcome
from golden.config import config_for
from golden.frames import callers
from golden.reports.styles import plain
from golden.reports.summary import describe_tidying, entries, summarise
from golden.runner.check_result import Notice, Report
from golden.state import process
lazy from golden.conversation.prompts.tidying import tidy


def announce(outcomes: list[Outcome]) -> None:
    """Print what an update wrote, or hand it to the pytest plugin, which prints it when the run ends."""
    changes = [entry for outcome in outcomes for entry in entries(outcome, outcome.changes, written=True)]
    if process.pytest.in_test:
        process.pytest.changes += changes
        process.pytest.problems += [entry for outcome in outcomes for entry in entries(outcome, outcome.problems)]
        process.pytest.partial += [str(outcome.path) for outcome in outcomes if outcome.is_partial]
    elif changes:
        print("\n".join(map(plain, summarise(changes))), file=sys.stderr)


def end_update(updated: list[Path], *, is_folder: bool) -> None:
    """Tidy the shared prompts after the update of a folder. A pytest session does that once, when all have played."""
    run, roots = process.pytest, {config_for(path).root for path in updated}
    is_of_this_run = run.root and all(root.is_relative_to(run.root) or run.root.is_relative_to(root) for root in roots)
    if run.in_test and is_of_this_run:
        run.updated += map(str, updated)
    elif is_folder:
        for line in describe_tidying(tidy(updated)):
            print(line, file=sys.stderr)


def expect_await() -> Callable[[], None]:
    """Fail the test unless the result is called. Python's own warning is easily turned off, and fails nothing."""
    caller = sys._getframe(2)
    place = f"{caller.f_code.co_filename}:{caller.f_lineno}"
    _fail_with_test(notice := Notice(f"{place}: golden.check was never awaited, so it checked nothing. Add `await`."))
    return notice.withdraw


def watch(report: Report) -> Report:
    """Have a failing report that nobody reads fail the test, or be printed if there is no test."""
    if (notice := report._notice).text and not _fail_with_test(notice):
        weakref.finalize(report, _print_if_unread, notice)
    return report


def _fail_with_test(notice: Notice) -> bool:
    """Have the test fail if the notice is unread when it ends. Returns whether there is a test."""
    if process.pytest.in_test:
        process.pytest.notices.append(notice)
        return True

    def fail_if_unread() -> None:
        if not notice.read:
            raise AssertionError(notice.text)

    # Without the plugin, look up the stack for the test: unittest's, or pytest's.
    runners = (("unittest", "TestCase", "addCleanup"), ("pytest", "Function", "addfinalizer"))
    for frame in callers(sys._getframe()):
        test = frame.f_locals.get("self") if frame.f_code.co_varnames[:1] == ("self",) else None
        for module, kind, on_finish in runners:
            if isinstance(test, getattr(sys.modules.get(module), kind, ())):
                getattr(test, on_finish)(fail_if_unread)
                return True
    return False


def _print_if_unread(notice: Notice) -> None:
    if not notice.read:
        print(notice.text, file=sys.stderr)
