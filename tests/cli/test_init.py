"""`golden init` writes all that it should or nothing, and its trial of the bot changes no real file."""

import pytest

SAVING = "import pathlib\ndef say(text): return pathlib.Path('history.json').write_text(text)"


def names(project):
    return sorted(path.name for path in project.root.iterdir() if path.name != "__pycache__")


def test_the_trial_leaves_a_real_file_alone_and_says_what_to_do(project):
    project.write("bot.py", SAVING)
    real = project.write("history.json", "three months of chat")
    result = project.golden("init", "bot:say")
    assert (result.returncode, real.read_text()) == (0, "three months of chat")
    assert "Before you record: the bot tried to change history.json" in result.stdout


def test_an_import_that_the_guard_breaks_writes_nothing(project):
    project.write("bot.py", SAVING + "\nsay('at import')")
    result = project.golden("init", "bot:say")
    assert (result.returncode, names(project)) == (2, ["bot.py"])
    assert "{tmp}/history.json" in result.output


@pytest.mark.parametrize("obstacle", ["conversations", "pyproject.toml"])
def test_if_either_file_cannot_be_written_neither_is(project, obstacle):
    project.write("bot.py", "def say(text): return text")
    project.write("a-file", "")
    (project.root / obstacle).symlink_to("a-file/below")
    result = project.golden("init", "bot:say")
    assert (result.returncode, names(project)) == (2, sorted(["a-file", "bot.py", obstacle]))
    assert "cannot be written" in result.output
