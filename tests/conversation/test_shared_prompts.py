"""The folder `_prompts`, through the command, pytest and git."""

import json
import shutil

import pytest
from order_suite import changed, recorded_suite, run, snapshot, update, write_suite

from golden import check
from golden.conversation.reading import load

pytestmark = pytest.mark.slow

SHARED = "_prompts/you-serve-at-the-parcel-desk.json"


def decoded(project):
    return {path.name: load(path).prompts for path in project.root.glob("conversations/*.json")}


def test_a_prompt_stands_once_and_a_conversation_has_what_differs(project):
    recorded_suite(project)
    assert [name for name, content in snapshot(project).items() if b"usual terms" in content] == [
        f"conversations/{SHARED}"
    ]
    assert project.read("conversations/c3.json")["prompts"] == {
        "main": {
            "shared": "you-serve-at-the-parcel-desk",
            "edits": [{"in": "system", "after": "You serve ", "was": "Ana", "now": "Kim"}],
        }
    }
    assert "You serve Kim at the parcel desk." in run(project, "show", "conversations/c3.json")
    assert "is a shared prompt, and not a conversation" in run(project, "check", f"conversations/{SHARED}", code=2)
    assert "Wrote" not in update(project) and not changed(project)


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("Track a parcel.", "Find a parcel.", (1, 1)),
        ("at the parcel desk", "at the front desk", (1, 1)),
        ('f"You serve', 'f"Be brief.\\nYou serve', (1, 0)),
        ("{POLICY}\\n", "{POLICY}\\n\\n", (1, 0)),
        ('model="large"', 'model="larger"', (1, 1)),
        ('"type": "integer"', '"type": "number"', (1, 1)),
    ],
)
def test_one_edit_to_the_bot_is_one_edit_to_one_file_and_one_cause(project, old, new, lines):
    recorded_suite(project)
    project.edit("bot.py", old, new)
    assert f"Wrote 1 shared prompt: conversations/{SHARED}" in update(project)
    assert changed(project) == {SHARED: lines}
    assert "4 conversations changed, for 1 cause." in run(project, "diff")


def test_updating_some_files_accepts_nothing_for_the_others(project):
    recorded_suite(project)
    project.edit("bot.py", "parcel desk", "front desk")
    output = update(project, "conversations/c0.json", "conversations/c1.json")
    assert "an update that also records conversations/c2.json, conversations/c3.json." in output
    assert list(changed(project)) == ["c0.json", "c1.json"]
    assert "passed=2 failed=2" in run(project, "check", code=1)
    update(project)
    assert changed(project) == {SHARED: (1, 1)}


def test_a_file_that_fails_is_left_alone_and_so_is_its_prompt(project):
    recorded_suite(project)
    project.edit("conversations/c1.json", '["track"]', "[]")
    project.commit()
    project.edit("bot.py", "parcel desk", "front desk")
    update(project, code=1)
    assert list(changed(project)) == ["c0.json", "c2.json", "c3.json"]


def test_an_ignored_file_keeps_its_prompt_until_it_is_made_self_contained(project):
    recorded_suite(project)
    parked = (project.root / "conversations/c1.json").rename(project.root / "conversations/_c1.json")
    before = load(parked).prompts
    project.edit("bot.py", "parcel desk", "front desk")
    assert "also records conversations/_c1.json" in update(project)
    assert load(parked).prompts == before
    update(project, "conversations", "conversations/_c1.json")
    assert (
        b"shared" not in parked.read_bytes() and b"front desk" in (project.root / "conversations" / SHARED).read_bytes()
    )


def test_a_copy_outside_paths_passes_and_is_written_self_contained(project):
    recorded_suite(project)
    shutil.copy(project.root / "conversations/c1.json", project.root / "copy.json")
    run(project, "check", "copy.json")
    project.edit("bot.py", "parcel desk", "front desk")
    update(project, "copy.json")
    assert "system" in project.read("copy.json")["prompts"]["main"] and not changed(project)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (None, "is missing"),
        ("<<<<<<< ours\n{}\n=======\n", "line 1: a merge-conflict marker"),
        ("[]", "does not hold a prompt"),
    ],
)
def test_a_lost_prompt_fails_and_a_whole_update_records_it_again(project, content, reason):
    recorded_suite(project)
    project.write(f"conversations/{SHARED}", content) if content else (project.root / "conversations" / SHARED).unlink()
    output = run(project, "check", code=1)
    assert output.count(reason) == 1 and SHARED in output and "passed=0" in output
    update(project, "-k", "c2")
    assert "passed=1 failed=3" in run(project, "check", code=1)
    update(project)
    assert not changed(project)


def test_a_name_cannot_lead_out_of_the_folder(project):
    recorded_suite(project, 1)
    project.edit("conversations/c0.json", "you-serve-ana-at-the-parcel", "../../x")
    assert "is not the name of a shared prompt" in run(project, "check", code=1)
    update(project)
    assert not changed(project) and not list(project.root.glob("x*"))


def test_an_unused_prompt_is_removed_only_if_every_file_was_read(project):
    recorded_suite(project, 2)
    unused = project.write("conversations/_prompts/old.json", '{"format": 2, "model": "m"}')
    own = project.write("conversations/_prompts/mine.json", '{"greeting": "hello"}')
    broken = project.write("conversations/_drafts/a.json", "{")
    update(project)
    assert unused.exists()
    broken.write_text("{}")
    assert "Removed 1 shared prompt: conversations/_prompts/old.json" in update(project)
    assert (unused.exists(), own.exists()) == (False, True)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_shared_prompt_keeps_its_encoding_and_line_ends(project, encoding):
    recorded_suite(project, 2)
    path = project.root / "conversations" / SHARED
    text = path.read_text().replace("\n", "\r\n")
    path.write_bytes(text.encode(encoding))
    run(project, "check")
    project.edit("bot.py", "parcel desk", "front desk")
    update(project)
    assert path.read_bytes() == text.replace("parcel desk", "front desk").encode(encoding)


@pytest.mark.parametrize("is_recorded", [False, True], ids=["a first recording", "an edit"])
def test_every_way_to_update_gives_the_same_files(project, is_recorded):
    write_suite(project)
    if is_recorded:
        update(project)
        project.edit("bot.py", "parcel desk", "front desk")
    project.commit()

    def after(*commands):
        project.git("clean", "-fdq")
        project.git("checkout", "-q", ".")
        for run_it, *args in commands:
            assert (result := run_it(*args)).returncode == 0, result.output
        return snapshot(project), decoded(project)

    by_command = after([project.golden, "check", "--update"])
    assert after([project.pytest, "--golden-update"]) == by_command
    assert after([project.pytest, "--golden-update", "-n", "2"]) == by_command
    one_by_one = ([project.golden, "check", "--update", "-k", f"c{n}"] for n in (3, 1, 0, 2))
    assert after(*one_by_one)[1] == by_command[1]


@pytest.mark.anyio
async def test_a_check_of_a_folder_shares_its_prompts(project):
    write_suite(project, 2)
    assert await check("conversations", update=True) == []
    assert json.loads(snapshot(project)[f"conversations/{SHARED}"])["model"] == "large"


def test_branches_that_edit_different_lines_merge_cleanly(project):
    recorded_suite(project)
    project.git("branch", "other")
    project.edit("bot.py", 'GUARD = "', 'POLICY = POLICY.replace("kind cc", "sort cc")\nGUARD = "')
    update(project)
    project.commit()
    project.git("checkout", "-q", "other")
    project.edit("bot.py", "parcel desk", "front desk")
    update(project)
    project.commit()
    project.git("merge", "-q", "--no-edit", "-")
    run(project, "check")
