"""The package as a whole: its layers, and installing it."""

import ast
import os
import re
import shutil
import sys
import zipfile

import pytest
from conftest import ROOT


def test_imports_point_down_the_documented_layers():
    table = (ROOT / "docs/internals.md").read_text("utf-8").partition("## Layers")[2].partition("##")[0]
    rows = [re.findall(r"`(\w+)/?`", line.split("|")[1]) for line in table.splitlines() if line.startswith("| `")]
    depth = {name: number for number, row in enumerate(rows) for name in row}
    for path in (ROOT / "golden").rglob("*.py"):
        layer = path.relative_to(ROOT / "golden").parts[0].removesuffix(".py")
        nodes = [] if layer.startswith("__") else list(ast.walk(ast.parse(path.read_bytes())))
        for_types = [n.body for n in nodes if isinstance(n, ast.If) and ast.unparse(n.test) == "TYPE_CHECKING"]
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "golden":
                if any(node in body for body in for_types) and (layer == "state" or node.names[0].name == "Play"):
                    continue
                for imported in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert depth[imported] >= depth[layer], f"{path} imports {imported}"


def test_only_the_state_module_has_variables_that_outlive_a_call():
    """Elsewhere, a name at the top of a module is a constant, a type or a function."""
    makers = ("ContextVar", "Counter", "ExitStack", "WeakSet", "defaultdict", "dict", "list", "set")
    for path in set((ROOT / "golden").rglob("*.py")) - {ROOT / "golden/state.py"}:
        tree = ast.parse(path.read_bytes())
        assert not any(isinstance(node, ast.Global) for node in ast.walk(tree)), path
        for value in (ast.unparse(n.value) for n in tree.body if isinstance(n, ast.Assign | ast.AnnAssign)):
            assert value not in ("[]", "{}") and value.partition("(")[0].rpartition(".")[2] not in makers, path


def test_each_folder_of_tests_mirrors_one_of_the_source():
    folders = {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}
    assert all((ROOT / "golden" / name).is_dir() for name in folders)


@pytest.mark.skipif(not os.environ.get("GOLDEN_TEST_INSTALL"), reason="GOLDEN_TEST_INSTALL is not set")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(project, source):
    def run(*command):
        result = project.run(*map(str, command))
        assert result.returncode == 0, result.output
        return result.stdout

    outside = project.root
    shutil.copytree(ROOT, outside / "clone", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    project.root = outside / "clone"
    project.commit()
    run(sys.executable, "-m", "venv", outside / "venv")
    scripts = outside / "venv" / ("Scripts" if os.name == "nt" else "bin")
    target = f"git+{project.root.as_uri()}"
    if source == "wheel":
        run(scripts / "pip", "wheel", "-q", "--no-deps", "-w", outside, ".")
        (target,) = outside.glob("*.whl")
        names = zipfile.ZipFile(target).namelist()
        assert {name.partition("/")[0] for name in names if ".dist-info" not in name} == {
            "golden",
            "golden_pytest_entry.py",
        }
        assert "golden/py.typed" in names
    run(scripts / "pip", "install", "-q", target, "openai", "pytest")
    shutil.rmtree(outside / "clone" / "golden")

    project.root = outside / "empty"
    project.write(
        "bot.py", "import openai\ndef say(text): return openai.OpenAI().responses.create(model='m', input=text)"
    )
    run(scripts / "golden", "init", "bot:say")
    assert "Updated 1 file" in run(scripts / "golden", "check", "--update")
    assert "passed=1 failed=0" in run(scripts / "golden", "check")
    assert "1 passed" in run(scripts / "pytest", "-q")
