"""Ties `check` to whatever is running it, so that a failing report which nobody reads still fails the test."""

import sys
import weakref

from golden.clock.frames import callers
from golden.compare.outcome import Outcome
from golden.report import Notice, Report
from golden.reports.summary import entries, summarise
from golden.session import session


def announce(outcomes: list[Outcome]) -> None:
    """Have what an update wrote printed."""
    changes = [entry for outcome in outcomes for entry in entries(outcome, outcome.changes, written=True)]
    if session.in_test:
        session.changes += changes
        session.problems += [entry for outcome in outcomes for entry in entries(outcome, outcome.problems)]
        session.partial += [str(outcome.path) for outcome in outcomes if outcome.is_partial]
    elif changes:
        print("\n".join(summarise(changes)), file=sys.stderr)


def watch(report: Report) -> Report:
    notice = report._notice
    if not notice.text:
        return report
    if session.in_test:
        session.notices.append(notice)
    elif not _fail_with_test(notice):
        weakref.finalize(report, _print_if_unread, notice)
    return report


def _fail_with_test(notice: Notice) -> bool:
    """Without the plugin, look up the stack for the test: unittest's, or pytest's."""

    def fail_if_unread() -> None:
        if not notice.read:
            raise AssertionError(notice.text)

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
