"""Programs that read standard input."""

import asyncio
import sys

import pytest

from golden import GoldenError, check

pytestmark = pytest.mark.anyio

LOOPS = {
    "input": "while True: print(reply(input('You: ')))",
    "blank line before the prompt": "while True: print(reply(input('\\nYou: ')))",
    "numbered prompt": "for n in range(8, 99): print(reply(input(f'[{n}]> ')))",
    "no line end": "while True: print(reply(input('> ')), end='')",
    "lines": "for line in sys.stdin: print(reply(line.strip()))",
    "printed prompt": "while line := print('> ', end='', flush=True) or sys.stdin.readline(): print(reply(line.strip()))",
    "ignores the end": "while True:\n  try: print(reply(input()))\n  except EOFError: pass",
    "asyncio": "async def main():\n  while True: print(reply(await asyncio.to_thread(input, '> ')))\nasyncio.run(main())",
}


def program(project, loop, command="chat.py --name 'Ana B'"):
    project.write("memory.py", "heard = []")
    head = "import asyncio, sys, time, memory\nprint('Welcome')\n"
    head += (
        "def reply(text):\n  memory.heard.append(text)\n  time.sleep(60)\n  return f'{sys.argv[-1]}\\n{memory.heard}'\n"
    )
    project.write("chat.py", f"{head}assert __name__ == '__main__'\n{loop}")
    project.configure(f'bot = "{command}"')


@pytest.mark.parametrize("loop", LOOPS)
async def test_a_turn_is_a_line_in_and_what_is_printed_less_the_prompt(project, loop):
    program(project, LOOPS[loop])
    streams = sys.stdin, sys.stdout, sys.argv
    assert await project.replies(None, {}, "a", "é") == ["Welcome", "Ana B\n['a']", "Ana B\n['a', 'é']"]
    assert (sys.stdin, sys.stdout, sys.argv) == streams


@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_a_module_on_the_real_sdk(project, anyio_backend):
    project.write("shop/__init__.py", "")
    source = """
        import openai
        while (text := input("> ")) != "quit":
            messages = [{"role": "user", "content": text}]
            for chunk in openai.OpenAI().chat.completions.create(model="m", messages=messages, stream=True):
                print(chunk.choices[0].delta.content or "", end="")
            print()
        print("Bye")
    """
    project.write("shop/__main__.py", source)
    project.configure('bot = "-m shop"')
    assert await project.replies(None, "a", "quit", script=["Hello there."]) == ["Hello there.", "Bye"]
    assert "turn 2 ('more'):\n  the program has ended" in await project.refused(None, "quit", "more")


async def test_whether_it_ends_is_recorded_and_it_is_never_sent_an_end_of_file(project):
    loop = "import cmd\nclass Chat(cmd.Cmd):\n  def default(self, line): return print(reply(line)) or line == 'quit'\nChat().cmdloop()"
    program(project, loop)
    assert (await project.record(None, "quit"))["turns"][0]["called"] == [{"exit": 0}]
    program(project, loop.replace("== 'quit'", "== 'never'"))
    assert ", called:" in (await check(project.path))[0]
    program(project, "try: input(); input()\nfinally: undefined")
    assert "NameError" in await project.refused(None, "a")


async def test_a_question_asked_as_a_prompt_is_kept(project):
    program(project, "input('> '); input('Which order? '); print('ok')")
    assert await project.replies(None, "a", "b") == ["Which order? ", "ok"]


@pytest.mark.parametrize(
    ("loop", "message"), [("input(); 1 / 0", "ZeroDivisionError"), ("input(); sys.exit(3)", "SystemExit: 3")]
)
async def test_a_crash_is_a_problem(project, loop, message):
    program(project, loop)
    assert message in await project.refused(None, "a")


async def test_what_a_timer_prints_belongs_to_the_wait(project):
    program(project, "import threading\ninput(); threading.Timer(3600, print, ['Ping']).start(); input()")
    assert await project.replies(None, "a", {"wait": "59m"}, {"wait": "1m"}) == ["", None, "Ping"]


async def test_programs_checked_at_once_do_not_mix(project):
    program(project, LOOPS["input"])
    paths = [project.conversation({"say": f"{n}", "reply": f"Ana B\n['{n}']"}, file=f"{n}.json") for n in range(10)]
    assert await asyncio.gather(*map(check, paths)) == [[]] * 10


async def test_its_tools_can_be_stubbed_unless_it_defines_them(project):
    project.write("tools.py", "def search(query): return 'live'")
    project.write(
        "chat.py", "from tools import search\ndef own(): pass\nif __name__ == '__main__': print(search(input()))"
    )
    project.configure('bot = "chat.py"\ntools = {search = "tools:search"}')
    assert await project.replies(None, "a", stubs={"search": {"returns": "canned"}}) == ["canned"]
    project.configure('bot = "chat.py"\ntools = {own = "chat:own"}')
    with pytest.raises(GoldenError, match="Move it to a module"):
        await check(project.conversation("a"))


@pytest.mark.parametrize("command", ["missing.py", "-m missing", "-m missing.inner"])
async def test_a_program_that_is_not_there(project, command):
    with pytest.raises(GoldenError, match="the program"):
        await check(project.conversation("a"), bot=command)


async def test_what_it_prints_before_it_fails_is_its_reply(project):
    project.write("chat.py", "input()\nprint('Traceback: oops')\nraise SystemExit(1)")
    assert await project.replies("chat.py", {"say": "a", "expect": {"raises": "SystemExit"}}) == ["Traceback: oops"]
    rules = {"raises": "SystemExit", "excludes": "Traceback"}
    assert "'excludes' fails" in await project.refused("chat.py", {"say": "a", "expect": rules})


def test_a_program_gets_an_empty_folder_of_its_own_in_its_arguments(project):
    source = """
        import sys
        while input():
            with open(sys.argv[1], "a") as notes:
                print(sys.argv[1], notes.tell(), notes.write("x"))
    """
    project.write("chat.py", source)
    project.configure('bot = "chat.py {tmp}/notes.txt"')
    project.conversation("a", "b")
    for args in (["--update"], []):
        assert (result := project.golden("check", *args)).returncode == 0, result.output
    assert [turn["reply"] for turn in project.read()["turns"]] == ["<tmp>/notes.txt 0 1", "<tmp>/notes.txt 1 1"]
