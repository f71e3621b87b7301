"""When a library moves a name that golden needs, the command says so, and nothing real is called."""

import importlib
import platform
import threading
from contextlib import suppress
from operator import attrgetter

import pytest

from golden import GoldenError, check
from golden.state import process

# Loads some packages from source in which one name is another, as a new release of them might be.
RENAME = """
    import importlib.machinery, os, sys
    *packages, old = os.environ["RENAME"].split()
    if "asyncio" in packages:
        sys.modules["_asyncio"] = None  # So that its tasks are the ones written in Python.
    get_code = importlib.machinery.SourceFileLoader.get_code
    def get_edited_code(loader, name):
        if name.partition(".")[0] not in packages:
            return get_code(loader, name)
        return compile(loader.get_source(name).replace(old, old + "_v2"), loader.path, "exec")
    importlib.machinery.SourceFileLoader.get_code = get_edited_code
"""
CALL = "httpx.post(URL, json={'model': 'm', 'messages': []})"
BOTS = {
    "at the top": f"import httpx\ndef say(text): return {CALL}.text",
    "in a turn": f"def say(text):\n    import httpx\n    return {CALL}.text",
    "swallowing errors": f"def say(text):\n    for _ in range(3):\n        try:\n            import httpx\n            {CALL}\n        except Exception: pass\n    return 'fine'",
}


def checked(project, listener, bot, start_up, name, *args):
    project.configure("timeout = 5", f"URL = '{listener.url}/v1/chat/completions'\n{bot}")
    project.write("start/sitecustomize.py", start_up)
    path = project.conversation({"say": "a", "script": ["b"]})
    before = path.read_bytes()
    result = project.golden("check", *args, PYTHONPATH=str(project.root / "start"), RENAME=name)
    assert (result.returncode, listener.connections, path.read_bytes()) == (2, 0, before), result.output
    assert "script" not in result.output
    assert "Traceback" not in result.output
    return result.output


@pytest.mark.parametrize("bot", BOTS)
def test_a_renamed_method_of_httpx_is_named_with_its_version(project, listener, bot):
    output = checked(project, listener, BOTS[bot], RENAME, "httpx httpcore handle_request", "--update")
    assert f"httpx {importlib.import_module('httpx').__version__} has no HTTPTransport.handle_request," in output


def test_a_library_that_was_imported_before_the_play_stops_it_from_starting(project, listener):
    start_up = RENAME + "    import httpx\n"
    output = checked(project, listener, BOTS["at the top"], start_up, "httpx httpcore handle_request")
    assert "has no HTTPTransport.handle_request," in output


@pytest.mark.parametrize("name", ["_fut_waiter", "_log_traceback", "_children", "_set_result_unless_cancelled"])
def test_a_missing_private_name_of_asyncio_is_named_with_the_version_of_python(project, listener, name):
    bot = f"import asyncio, httpx\nasync def say(text):\n    await asyncio.sleep(60)\n    return {CALL}.text"
    output = checked(project, listener, bot, RENAME, f"asyncio {name}")
    assert f"asyncio of Python {platform.python_version()} has no " in output
    assert f"{name}, which golden needs" in output


@pytest.mark.anyio
async def test_the_error_lasts_only_while_the_name_is_missing(project, reply):
    import httpx

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(httpx.AsyncHTTPTransport, "handle_async_request")
        with pytest.raises(GoldenError, match=r"httpx \S+ has no AsyncHTTPTransport.handle_async_request"):
            await check(project.conversation("a"), bot=lambda text: text)
    assert await reply(lambda text: text) == "a"


@pytest.mark.anyio
async def test_a_class_that_someone_replaced_with_a_subclass_has_lost_nothing(reply, monkeypatch):
    monkeypatch.setattr(threading, "Thread", type("TracedThread", (threading.Thread,), {}))
    assert await reply(lambda text: text) == "a"
    assert "start" not in vars(threading.Thread)


def test_a_module_of_the_project_with_a_librarys_name_is_not_that_library(project):
    project.configure(bot="import grpc\ndef say(text): return grpc.GREETING")
    project.write("grpc.py", "GREETING = 'Hi'")
    project.conversation({"say": "a", "reply": "Hi"})
    assert project.golden("check").returncode == 0


def test_every_required_target_is_there_in_each_installed_library():
    """If this fails, a new release has moved something that a patch leans on."""
    importlib.import_module("golden.checking")
    for module, patches in process.patches.registered.items():
        with suppress(ImportError):
            imported = importlib.import_module(module)
            for patch in (each for each in patches if not each.optional):
                assert attrgetter(patch.target.partition(":")[2])(imported) is not None
