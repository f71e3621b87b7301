"""A fixture for the tests of providers, in which a rule that raises is a failure. Import it to use it."""

import pytest

from golden.providers.refusals import table


@pytest.fixture(autouse=True)
def strict_rules(monkeypatch):
    """The error is noted as well as raised, since a bot or its SDK may swallow it."""
    errors, refusals = [], table.Table.refusals

    def noting(*args):
        try:
            return iter(list(refusals(*args)))
        except Exception as error:
            errors.append(error)
            raise

    monkeypatch.setattr(table, "ODD_REQUEST", ())
    monkeypatch.setattr(table.Table, "refusals", noting)
    yield
    if errors:
        raise errors[0]
