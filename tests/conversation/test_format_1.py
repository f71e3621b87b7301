"""Files that release 0.1.0 wrote, kept in `format_1/` as it wrote them. Never record them again."""

import json
import shutil
from pathlib import Path

import pytest
from order_suite import run, update

FILES = Path(__file__).parent / "format_1"
RECORDED = ("format", "prompts", "sent", "called")


def hand_written(project):
    """Return the other keys of each file, in order and with numbers as they are spelled. Replies are among them."""

    def kept(holder):
        return [
            (key, list(map(kept, item)) if key == "turns" else item)
            for key, item in holder.items()
            if key not in (*RECORDED, "timing")
        ]

    paths = project.root.glob("conversations/**/[!_]*.json")
    return {
        path: kept(json.loads(path.read_bytes(), parse_float=str)) for path in paths if path.parent.name != "_prompts"
    }


@pytest.mark.parametrize("name", ["examples", "travel"])
def test_they_pass_as_they_are_and_an_update_keeps_every_key_that_people_write(project, name):
    if name == "examples":
        project.examples()
        for newer in ("_prompts", "_ferry"):
            shutil.rmtree(project.root / "conversations" / newer)
    shutil.copytree(FILES / name, project.root / ("conversations" if name == "examples" else ""), dirs_exist_ok=True)
    before = hand_written(project)
    assert {json.loads(path.read_bytes())["format"] for path in before} == {1}
    run(project, "check")
    update(project)
    assert hand_written(project) == before
    assert {json.loads(path.read_bytes())["format"] for path in before} == {2}
    assert "Updated" not in update(project)
