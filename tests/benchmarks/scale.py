"""Whole runs, small and large: `python tests/benchmarks/scale.py [SECTION…]`. POSIX only.

Times are of whole processes, the best of three unless a run takes long.
"""

import json
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pexpect
from projects import CHAT, GOLDEN, PLUGINS, PYTEST, best, offline, project, run, write


def contents():
    return {path.name: path.read_bytes() for path in Path("conversations").glob("*.json")}


def start_up():
    project(table="")
    Path("pyproject.toml").unlink()
    Path("test_it.py").write_text("def test_it(): pass")
    bare, alone = best("-c", "", times=9), {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    for name, args in (("import golden", ["-c", "import golden"]), ("golden --help", [*GOLDEN, "--help"])):
        print(f"{name}: {(best(*args, times=9) - bare) * 1000:.0f} ms more than bare Python")
    added = best(*PYTEST, "-p", "golden.pytest_plugin", times=15, **alone) - best(*PYTEST, times=15, **alone)
    print(f"the plugin, in a project that does not use it: {added * 1000:.0f} ms")


def many_files():
    for files in (1000, 10_000):
        project()
        write(files, 4)
        shutil.copytree("conversations", "blank")
        update, _ = run(*GOLDEN, "check", "--update")
        serial = contents()
        check, memory = run(*GOLDEN, "check")
        one, two = run(*PLUGINS), run(*PLUGINS, "-n", "2")
        print(f"{files} files: update {update:.1f} s, check {check:.1f} s in {memory:.0f} MB,", end=" ")
        print(f"pytest {one[0]:.1f} s in {one[1]:.0f} MB, on two workers {two[0]:.1f} s")
    shutil.copytree("blank", "conversations", dirs_exist_ok=True)
    run(*PLUGINS, "-n", "2", "--update")
    print("an update on two workers gives the same bytes:", contents() == serial)


def long_conversations():
    for turns in (1, 100, 1000):
        project()
        write(1, turns)
        run(*GOLDEN, "check", "--update")
        print(f"{turns} turns: check {best(*GOLDEN, 'check', times=1):.2f} s, {len(contents()['0.json']):,} bytes")


def large_reply():
    project("def say(text): return '\\n'.join(f'line {n:044}' + '!' * (n % 2) * MARK for n in range(20_000))\nMARK = 0")
    Path("conversations/0.json").write_text('{"turns": [{"say": "a"}]}')
    run(*GOLDEN, "check", "--update")
    Path("bot.py").write_text(Path("bot.py").read_text().replace("MARK = 0", "MARK = +1"))
    seconds = best(*GOLDEN, "check", codes=[1])
    print(f"a 1 MB reply, every second line changed: {seconds:.2f} s, {len(run.output.splitlines())} lines")


def reports():
    project()
    write(1000, 4)
    run(*GOLDEN, "check", "--update")
    for args in (
        ["init", "-q"],
        ["add", "-A"],
        ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qma"],
    ):
        subprocess.run(["git", *args], check=True)
    Path("bot.py").write_text(CHAT.replace("Rule {n}", "Law {n}"))
    for args in ([], ["--json", "r.json"], ["--markdown", "r.md"], ["--html", "r.html"], ["--update"]):
        print(f"1000 failing files, check {' '.join(args[:1])}: {run(*GOLDEN, 'check', *args, codes=[0, 1])[0]:.1f} s")
    print(f"1000 changed files, diff: {run(*GOLDEN, 'diff')[0]:.1f} s")
    Path("bot.py").write_text(CHAT)
    began = time.perf_counter()
    with pexpect.spawn(sys.executable, [*GOLDEN, "review"], timeout=120) as review:
        review.expect("uit and save")
        asked = time.perf_counter() - began
        review.sendline("a")
        review.expect("Updated 1,000 files")
    print(f"1000 failing files, review: asks in {asked:.1f} s, and has written in {time.perf_counter() - began:.1f} s")
    chat = [{"role": role, "content": "Some words. " * 20} for role in ("user", "assistant") * 10]
    Path("log.jsonl").write_text(f"{json.dumps({'messages': chat})}\n" * 1000)
    print(f"1000 chats, import: {run(*GOLDEN, 'import', 'log.jsonl', '--out', 'imported')[0]:.1f} s")


def kills():
    project()
    write(20, 40)
    old = contents()
    took, _ = run(*GOLDEN, "check", "--update")
    new, mixed, strays = contents(), 0, 0
    for _ in range(200):
        for name, content in old.items():
            Path("conversations", name).write_bytes(content)
        with subprocess.Popen([sys.executable, *GOLDEN, "check", "--update"], stdout=subprocess.DEVNULL) as process:
            time.sleep(random.uniform(took / 4, took))
            process.kill()
        found = contents()
        assert found.keys() == old.keys()
        assert all(found[name] in (old[name], new[name]) for name in old)
        mixed += found not in (old, new)
        strays += len([path.unlink() for path in Path("conversations").glob(".golden-*")])
    print(f"200 updates killed, {mixed} of them part-way: every file wholly old or new; {strays} temporary files left")


SECTIONS = [start_up, many_files, long_conversations, large_reply, reports, kills]

if __name__ == "__main__":
    with offline():
        for section in SECTIONS:
            if not sys.argv[1:] or section.__name__ in sys.argv:
                section()
