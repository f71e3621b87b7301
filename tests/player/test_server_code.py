"""Which of the project's files count as an MCP server's code."""

import os
from pathlib import Path

import pytest

from golden.player.mcp.server_code import files_of


@pytest.fixture
def found(project):
    def names(*command, path=""):
        return [Path(each).relative_to(project.root).as_posix() for each in files_of(command, ".", project.root, path)]

    return names


@pytest.mark.parametrize(
    "line",
    [
        "import shop.tools",
        "from shop import tools",
        "from shop.tools import *",
        "from . import tools",
        "from .tools import refund",
        "from ..shop import tools as other",
        "lazy import shop.tools",
        "def main():\n  import json, shop.tools",
    ],
)
@pytest.mark.parametrize("folder", ["", "src/", "backend/"])
def test_each_way_to_import_is_followed_to_the_end(project, found, line, folder):
    files = {"__init__": "", "server": line, "tools": "from .words import A", "words": "import shop.server"}
    for name, text in (files | {"unused": ""}).items():
        project.write(f"{folder}shop/{name}.py", text)
    assert found("python", "-m", "shop.server") == [f"{folder}shop/{name}.py" for name in files]


@pytest.mark.parametrize("word", ["servers/main.py", "servers/main.py:app"])
def test_a_script_imports_from_its_own_folder_and_from_the_projects(project, found, word):
    project.write("servers/main.py", "import beside, above")
    project.write("servers/beside.py", "")
    project.write("above/__init__.py", "")
    assert found("fastmcp", "run", word) == ["above/__init__.py", "servers/beside.py", "servers/main.py"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_byte_order_mark_and_crlf_hide_no_import(project, found, encoding):
    project.write("server.py", "import ärger\r\n".encode(encoding))
    project.write("ärger.py", "")
    assert found("python", "server.py") == ["server.py", "ärger.py"]


@pytest.mark.parametrize("name", ["server.py", "server.js"])
def test_a_file_that_is_not_valid_python_counts_alone(project, found, name):
    project.write(name, "import words from './words'\0")
    project.write("words.py", "")
    assert found("run", name) == [name]


def test_a_server_whose_own_file_is_gone_has_no_code(project, found):
    project.write("shop/__init__.py", "")
    assert found("python", "-m", "shop.server") == []


@pytest.mark.filterwarnings("error")
def test_a_warning_about_the_syntax_hides_no_import(project, found):
    project.write("server.py", "import words\nDIGIT = '\\d'")
    project.write("words.py", "")
    assert found("python", "server.py") == ["server.py", "words.py"]


@pytest.mark.parametrize("command", [["-m", "shop.server"], ["apps/api/shop/server.py"]])
def test_the_servers_pythonpath_is_followed(project, found, command):
    files = {
        "apps/api/shop/server.py": "from shop import words\nimport texts",
        "apps/api/shop/words.py": "",
        "lib/a/texts.py": "",
    }
    for name, text in files.items():
        project.write(name, text)
    assert found("python", *command, path=os.pathsep.join(["apps/api", str(project.root / "lib/a")])) == list(files)


def test_a_script_that_extends_its_own_path_is_followed_into_the_usual_folders(project, found):
    files = {"apps/api/above.py": "", "apps/api/shop/server.py": "import above, texts", "lib/texts.py": ""}
    for name, text in files.items():
        project.write(name, text)
    assert found("python", "apps/api/shop/server.py") == list(files)
