"""The pytest plugin: collects conversation files, takes the update flag, and fails a test on an unread report.

It is loaded in every project, so it imports the rest of golden only once it meets a `[tool.golden]` or a report.
"""

from collections.abc import Generator
from contextlib import ExitStack
from functools import partial

import pytest

from golden.pytest_plugin.collection import Collection, settings_for
from golden.pytest_plugin.run_hooks import RunHooks
from golden.state import PytestRun, process
lazy from golden.isolation.early_reads import watching

__all__ = ["pytest_addoption", "pytest_configure", "pytest_load_initial_conftests"]

_FLAG = "--golden-update"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("golden").addoption(
        _FLAG, action="store_true", help="re-record golden's conversation files (also --update, if that is free)"
    )


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    if (ours := settings_for(early_config.rootpath)) and ours.settings.env:
        early_config.add_cleanup((undo := ExitStack()).close)
        undo.enter_context(watching(ours))
    yield
    # `--update` is never registered, so that it cannot clash. It is translated if nobody turns out to own it.
    if "--update" in args and "--update" in parser.parse_known_and_unknown_args(args)[1]:
        args[:] = [_FLAG if arg == "--update" else arg for arg in args]


def pytest_configure(config: pytest.Config) -> None:
    config.add_cleanup(partial(setattr, process, "pytest", process.pytest))  # pytest may be running inside pytest.
    process.pytest = PytestRun(config.getoption(_FLAG), config.rootpath, config.getoption("basetemp"))
    config.pluginmanager.register(collection := Collection(config), "golden-collection")
    config.pluginmanager.register(RunHooks(collection.path_errors), "golden-run")
