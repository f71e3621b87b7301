"""The paths of the project and of Python are not recorded."""

import shutil

import pytest

from golden.masking.masks import Masks

BOT = "import os, sys\ndef say(text): return [os.path.abspath('notes.txt'), f'file://{os.getcwd()}', sys.executable, os.__file__]"


def test_a_file_passes_in_another_folder(project, tmp_path):
    project.root = tmp_path / "café one"
    project.configure(bot=BOT)
    project.conversation("a")
    assert project.golden("check", "--update").returncode == 0
    assert project.read()["turns"][0]["reply"] == [
        "<project>/notes.txt",
        "file://<project>",
        "<python>",
        "<stdlib>/os.py",
    ]
    project.root = shutil.move(project.root, tmp_path / "two")
    assert project.golden("check").returncode == 0


@pytest.mark.parametrize(("written", "masked"), [("/approve", "<project>"), ("see /app/help", "/app")])
def test_a_short_path_is_masked_only_whole_and_not_if_the_file_has_it(written, masked):
    masks = Masks({})
    masks.replace_paths({"/app": "<project>"}, unless_in=written)
    assert (
        masks.hide("/apple https://localhost/app /app.py '/app/a'")
        == f"/apple https://localhost/app /app.py '{masked}/a'"
    )
