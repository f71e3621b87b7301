"""Update writes only on request, only what changed, in one step, and never after a broken play."""

import codecs
import errno
import json
import os

import pytest

import golden
from golden import GoldenError, check
from golden.conversation.reading import load
from golden.conversation.writing import draft, save, with_turns

pytestmark = pytest.mark.anyio


def echo(text):
    return text


def shout(text):
    return text.upper()


class Chat:
    def __init__(self, rule="Be brief."):
        self.rule, self.history = rule, []

    async def say(self, text):
        model = golden.current().model
        await model.complete([{"role": "user", "content": text}], system="Route it.")
        self.history.append({"role": "user", "content": text})
        answer = await model.complete(self.history, system=self.rule)
        self.history.append({"role": "assistant", "content": answer.text})
        return answer.text


TURNS = [{"say": f"q{n}", "script": ["sales", f"a{n}"]} for n in range(3)]


async def test_written_keys_keep_their_values_spelling_and_order(project):
    path = project.write(
        "chat.json",
        '{"turns": [{"note": [1.10, 1e3, 0.12345678901234567890], "reply": "old", "say": "é", "wait": "1m"}], '
        '"$schema": "s.json", "name": "n"}',
    )
    report = await check(path, update=True, bot=shout)
    assert report.changes == ["chat.json turn 1 ('é'):\n  was: 'old'\n  now: 'É'"]
    assert path.read_bytes().decode() == (
        '{\n  "format": 2,\n  "turns": [\n    {\n      "note": [1.10, 1e3, 0.12345678901234567890],\n'
        '      "reply": "É",\n      "say": "é",\n      "wait": "1m"\n    }\n  ],\n  "$schema": "s.json",\n  "name": "n"\n}\n'
    )


async def test_a_file_that_passes_is_not_touched_however_it_is_laid_out(project):
    path = project.conversation({"say": "a", "reply": "a"}, format=2)
    before = path.stat()
    assert (await check(path, update=True, bot=echo)).changes == []
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


async def test_a_typed_file_that_passes_is_made_whole(project):
    path = project.conversation({"say": "a", "reply": "a"})
    assert (await check(path, update=True, bot=echo)).changes
    assert json.loads(path.read_bytes())["format"] == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
async def test_encoding_and_line_endings_are_kept(project, encoding):
    path = project.write("chat.json", '{\r\n"turns": [{"say": "Привет 你好"}]\r\n}\r\n'.encode(encoding))
    reply = "a\rb\r\nc\n\x00\u2028\ud800 😀"
    assert await check(path, update=True, bot=lambda text: text + reply) == []
    assert await check(path, bot=lambda text: text + reply) == []
    text = path.read_bytes().decode(encoding)
    assert "Привет 你好" in text
    assert text.count("\n") == text.count("\r\n") == len(text.splitlines())
    assert path.read_bytes().startswith(codecs.BOM_UTF8) == (encoding == "utf-8-sig")


@pytest.mark.skipif(os.name != "posix", reason="modes and links")
async def test_the_mode_and_a_symlink_are_kept(project):
    target = project.conversation("a", file="real/chat.json")
    target.chmod(0o640)
    (link := project.root / "link.json").symlink_to(target)
    assert await check(link, update=True, bot=echo) == []
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert b'"reply"' in target.read_bytes()


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
async def test_a_full_disk_or_ctrl_c_leaves_the_file_and_nothing_else(project, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path = project.conversation("a")
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(GoldenError if isinstance(failure, OSError) else KeyboardInterrupt):
        await check(path, update=True, bot=echo)
    assert path.read_bytes() == before
    assert os.listdir(path.parent) == [path.name]


async def test_an_edit_made_during_the_play_is_not_overwritten(project):
    path = project.conversation("a")

    def editor(text):
        path.write_text("my edit")
        return text

    with pytest.raises(GoldenError, match="changed during the update"):
        await check(path, update=True, bot=editor)
    assert path.read_text() == "my edit"


async def test_a_broken_bot_is_shown_and_not_recorded(project):
    def broken(text):
        return undefined  # noqa: F821

    problems = await project.refused(broken, {"say": "a", "reply": "a"}, "b")
    assert "chat.json turn 1 ('a'):\n  the bot raised NameError." in problems
    assert "return undefined" in problems
    assert "golden/" not in problems.replace(__file__, "")
    assert "turn 2" not in problems


async def test_a_rule_survives_and_while_it_fails_nothing_is_written(project):
    turn = {"say": "order 12", "expect": {"matches": r"^order \d+$"}, "reply": "stale"}
    assert "the rule 'matches' fails" in await project.refused(shout, turn)
    assert (await project.record(echo, turn))["turns"] == [turn | {"reply": "order 12"}]


async def test_state_that_outlives_the_bot_is_found_by_a_second_play(project):
    project.configure('keep = ["bot:seen"]', "seen = []\ndef say(text):\n    seen.append(text)\n    return len(seen)")
    problems = await project.refused(None, "a")
    assert "two plays differ" in problems
    assert "play 1: 1\n  play 2: 2" in problems


async def test_a_value_that_varies_is_refused_until_it_is_masked(project):
    bot = "import secrets\ndef say(text):\n    a, b = (f'T-{secrets.token_hex(8)}' for _ in 'ab')\n    return f'{a} {b} {a}'"
    project.configure(bot=bot)
    assert "[tool.golden.masks]" in await project.refused(None, "a")
    project.configure("masks = {ticket = 'T-\\w{16}'}", bot)
    assert await project.replies(None, "a") == ["<ticket1> <ticket2> <ticket1>"]


async def test_a_bot_argument_is_played_once(project):
    heard = []
    await check(project.conversation("a"), update=True, bot=lambda text: heard.append(text))
    assert heard == ["a"]


async def test_in_ci_a_test_may_not_rewrite_a_file_under_paths(project, monkeypatch):
    project.configure(bot="def say(text): return text")
    monkeypatch.setenv("CI", "true")
    assert "CI is set" in await project.refused(None, "a")
    assert await project.replies(None, "a", file="scratch/chat.json") == ["a"]
    assert project.golden("check", "--update").returncode == 0
    assert await check("conversations", update=True) == []


async def test_an_update_of_a_typed_file_shows_what_it_adds(project):
    report = await check(project.conversation(TURNS[0] | {"reply": "a0"}), update=True, bot=Chat.say)
    assert "number of model calls" in report.changes[0]


async def test_a_prompts_name_survives(project):
    await project.record(Chat.say, *TURNS)
    project.path.write_text(project.path.read_text().replace("prompt2", "seller"))
    assert await check(project.path, bot=Chat.say) == []
    before = project.path.read_text()
    report = await check(project.path, update=True, bot=lambda: Chat("Be kind.").say)
    assert len(report.changes) == 1
    assert "system text of 'seller'" in report.changes[0]
    assert project.path.read_text() == before.replace("Be brief.", "Be kind.")


async def test_an_edited_answer_changes_its_reply_and_nothing_else(project):
    await project.record(Chat.say, *TURNS)
    before = project.path.read_text()
    project.path.write_text(before.replace('"a0"', '"new"', 1))
    assert len(await check(project.path, bot=Chat.say)) == 1
    await check(project.path, update=True, bot=Chat.say)
    assert project.path.read_text() == before.replace('"a0"', '"new"')


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data["turns"].pop(0),
        lambda data: data.pop("prompts"),
        lambda data: data["prompts"].update(spare={"model": "x"}),
        lambda data: data["prompts"].update(main={"like": "main"}),
        lambda data: data["prompts"].update(main={"tools": 3, "settings": [], "system": {}}),
        lambda data: data["turns"][1].pop("sent"),
        lambda data: data["turns"][1].update(sent=[[None, 3], [{"...": {"back": "x"}}]]),
        lambda data: data["turns"][1].update(sent=[[None], [[]]]),
    ],
)
async def test_a_damaged_recording_fails_and_update_mends_it(project, damage):
    data = await project.record(Chat.say, *TURNS)
    damage(data)
    project.path.write_text(json.dumps(data))
    assert await check(project.path, bot=Chat.say)
    assert await check(project.path, update=True, bot=Chat.say) == []
    assert await check(project.path, bot=Chat.say) == []


@pytest.mark.skipif(os.name != "posix", reason="replacing an open file")
async def test_the_file_is_replaced_in_one_step_and_never_written_in_place(project):
    path = project.conversation("a")
    before = path.read_bytes()
    with path.open("rb") as reader:
        assert await check(path, update=True, bot=echo) == []
        assert reader.read() == before != path.read_bytes()


async def test_a_second_play_that_breaks_stops_the_update(project):
    project.configure('keep = ["bot:left"]', "left = [1]\ndef say(text): return left.pop()")
    assert "IndexError" in await project.refused(None, "a")


async def test_a_recording_that_would_not_read_back_is_not_written(project, monkeypatch):
    monkeypatch.setattr("golden.conversation.writing.render", lambda data: json.dumps(data).replace("LOUD", "lost"))
    assert "would not read back" in await project.refused(shout, "loud")


async def test_a_rule_that_only_the_second_play_breaks_stops_the_update(project):
    project.configure('keep = ["bot:waits"]', "import time\nwaits = [9, 0]\ndef say(text): time.sleep(waits.pop())")
    assert "'max_seconds' fails" in await project.refused(None, "a", expect={"max_seconds": 1})


async def test_a_recording_too_large_to_open_again_is_not_written(project, monkeypatch):
    monkeypatch.setattr("golden.conversation.writing.MAX_BYTES", 1000)
    before = (path := project.conversation("a")).read_bytes()
    with pytest.raises(GoldenError, match="would grow past"):
        await check(path, update=True, bot=lambda text: text * 1000)
    assert path.read_bytes() == before


async def test_all_of_the_new_file_is_on_the_disk_before_it_takes_the_old_ones_place(project, monkeypatch):
    path, synced = project.conversation("a"), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_size))
    assert await check(path, update=True, bot=echo) == []
    assert synced == [path.stat().st_size]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give a file away")
async def test_root_leaves_a_file_to_its_owner(project):
    os.chown(path := project.conversation("a"), 1234, 5678)
    assert await check(path, update=True, bot=echo) == []
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_real_models_answers_go_in_beside_all_that_the_file_had(project):
    turn = {"say": "a", "stubs": {"typed": {"returns": 1}}, "reply": "b"}
    edit = {"script": ["c"], "stubs": {"typed": {"returns": 2}, "heard": {"returns": 3}}}
    (written,) = json.loads(with_turns(load(project.conversation(turn)), [edit]).content)["turns"]
    assert written == turn | {"script": ["c"], "stubs": {"typed": {"returns": 1}, "heard": {"returns": 3}}}


def test_a_new_file_may_be_in_a_new_folder(project):
    save(draft(project.root / "new/chat.json", {"turns": [{"say": "a"}]}))
    assert project.read("new/chat.json") == {"turns": [{"say": "a"}]}
