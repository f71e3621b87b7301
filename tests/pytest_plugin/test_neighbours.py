"""The plugin beside other plugins, and in projects that use the name "golden" for something else."""

import pytest

OWN = {
    "a package of tests": {"tests/golden/__init__.py": "", "tests/golden/test_it.py": "def test_it(): pass"},
    "a module": {"golden.py": "MINE = 1", "test_it.py": "import golden\ndef test_it(): assert golden.MINE"},
    "a helper of the tests": {
        "tests/golden.py": "MINE = 1",
        "tests/conftest.py": "from golden import MINE",
        "tests/test_it.py": "from golden import MINE\ndef test_it(): pass",
    },
}


@pytest.mark.parametrize("own", OWN)
def test_a_project_with_its_own_golden_is_left_alone(project, own):
    settings = (
        '[tool.pytest.ini_options]\nmarkers = ["golden: compares with tests/golden"]\nnorecursedirs = ["x.golden"]'
    )
    for name, text in (OWN[own] | {"pyproject.toml": settings}).items():
        project.write(name, text)
    result = project.pytest()
    assert (result.returncode, "1 passed" in result.stdout) == (0, True), result.output


@pytest.mark.parametrize(
    "table",
    ["[tool]\ngolden.bot = 'bot:say'", "[tool]\ngolden = {bot = 'bot:say'}", "[ tool . \"golden\" ]\nbot = 'bot:say'"],
)
def test_any_spelling_of_the_table_is_seen(project, table):
    project.write("pyproject.toml", table)
    project.write("bot.py", "def say(text): return text")
    project.conversation({"say": "a", "reply": "b"})
    assert "1 failed" in project.pytest().stdout


def test_files_run_with_sockets_disabled_and_are_still_guarded(project, dev_server):
    bot = f"""
        import asyncio, socket
        def say(text):
            if text == "connect": socket.create_connection(("127.0.0.1", {dev_server.port}))
            return asyncio.run(asyncio.sleep(1, text))
    """
    project.configure(bot=bot)
    for name in ("a", "connect", "z"):
        project.conversation({"say": name, "reply": name}, file=f"conversations/{name}.json")
    test = "import pytest, socket\ndef test_it():\n    with pytest.raises(RuntimeError): socket.socket()"
    project.write("test_after.py", test)
    assert "1 failed, 3 passed" in project.pytest("--disable-socket").stdout
    assert dev_server.connections == 0
