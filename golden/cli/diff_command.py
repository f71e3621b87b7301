"""`golden diff`."""

import os

from golden.cli.output import Reports
from golden.cli.selection import project
from golden.errors import GoldenError
from golden.masking.masks import Masks
from golden.reports.tally import Tally
from golden.workflows.git_diff import changes_since, commit_named


def run(rev: str, **targets: str | None) -> int:
    reports, config = Reports(**targets), project()
    for kind, target in targets.items():
        if target and target != "-" and not os.path.exists(target) and commit_named(target):
            raise GoldenError(f"{target!r} is a revision, not a file for --{kind}. Put the revision first.")
    tally = Tally(detailed=reports.need_details, is_diff=True)
    for outcome in changes_since(rev, config):
        outcome.masks = Masks.of_environment(config)
        tally.add(outcome)
    reports.deliver(tally)
    return 0
