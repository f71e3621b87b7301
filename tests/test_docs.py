"""The docs' examples, run in order in an empty project."""

import json
import re
import shlex
import tomllib
from importlib.util import find_spec

import pytest
from conftest import ROOT

from golden import config
from golden.bots.frameworks import FRAMEWORKS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
RECIPE_PAGES = [ROOT / "docs" / "frameworks.md", ROOT / "docs" / "recipes.md"]
# The README shows a failure, but not the bot behind it.
README_BOT = """
    import openai
    def say(text):
        try:
            return openai.OpenAI().responses.create(model="m", input=text)
        except openai.APIError as error:
            return str(error).partition(" - ")[0]
"""


def blocks(text):
    return re.findall(r'^```(\w+)(?: (title|shows)="(.*?)")?\n(.*?)^```$', text, re.M | re.S)


def recipes():
    """Each section that has a bot is a recipe. It starts from the files at the top of its page."""
    for page in RECIPE_PAGES:
        top, *sections = page.read_text("utf-8").split("\n## ")
        for section in sections:
            if files := {name: text for _, role, name, text in blocks(section) if role == "title"}:
                shared = {name: text for _, role, name, text in blocks(top) if role == "title"}
                yield pytest.param(shared | files, id=re.sub(r"\W+", "-", section.partition("\n")[0].lower()))


def skip_without_packages(files):
    for module in re.findall(r"^(?:from|import) ([\w.]+)", "\n".join(files.values()), re.M):
        # Looking below a package would import it, which is slow. `google` is only a namespace.
        package = ".".join(module.split(".")[: 2 if module.startswith("google.") else 1])
        if f"{package}.py" not in files and not (find_spec(package.partition(".")[0]) and find_spec(package)):
            pytest.skip(f"{package} is not installed")


def run_console(project, provider, text):
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        program, *args = shlex.split(command)
        if program == "git":
            project.git(*args)
            continue
        # In a chat, what follows "you:" is typed, and what follows "bot:" is the provider's answer.
        typed, provider.steps = (re.findall(rf"^{who}: (.*)", expected, re.M) for who in ("you", "bot"))
        expected = re.sub(r"(?m)^(Chat with|If the bot takes|you: |bot: ).*\n", "", expected)
        output = getattr(project, program)(*args, **({"stdin": "\n".join(typed), **provider.env} if typed else {}))
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.$", expected)))
        assert re.fullmatch(pattern, output.stdout, re.S), f"$ {command}\n{output.output}"


def apply_diff(path, text):
    source = path.read_text()
    for old, new in re.findall(r"^-(.*)\n\+(.*)", text, re.M):
        assert old in source
        source = source.replace(old, new)
    path.write_text(source)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples(project, provider, page):
    if page.name == "mcp.md":
        pytest.importorskip("agents")
    if page.name == "README.md":
        project.configure(bot=README_BOT)
    for language, role, name, text in blocks(page.read_text("utf-8")):
        if role == "shows":
            assert text in (project.root / name).read_text("utf-8")
        elif language == "diff":
            apply_diff(project.root / name, text)
        elif language == "console":
            run_console(project, provider, text)
        elif language == "toml":
            assert config.read(project.root, text.encode()) or "golden" not in tomllib.loads(text)["tool"]
        elif language == "json":
            json.loads(text)
        elif language == "python":
            compile(text, page.name, "exec")
        if role == "title" and language != "diff":
            project.write(name, text.encode())


@pytest.mark.parametrize("files", list(recipes()))
def test_a_recipe_passes_until_its_prompt_is_edited(project, files):
    skip_without_packages(files)
    for name, text in files.items():
        project.write(name, text.encode())
    env = {name: value for each in FRAMEWORKS for name, value in each.quiet.items()}
    replies = [turn.get("reply") for turn in project.read()["turns"]]
    for args in (["--update"], []):
        result = project.golden("check", *args, **env)
        assert result.returncode == 0, result.output
    turns = project.read()["turns"]
    assert [turn.get("reply") for turn in turns] == replies
    if "weather.py" in files:
        assert {"tool": "get_weather", "args": {"city": "Oslo"}} in turns[0]["called"]
        assert "Hail" in json.dumps(turns[0]["sent"])
        assert '"..."' in json.dumps(turns[1]["sent"]) or "crewai" in files["bot.py"], "the history was lost"
    if "telegram.ext" in files.get("app.py", ""):
        assert "Hello!" in json.dumps(turns[0]["called"])
    for name, text in files.items():
        if name.endswith(".py") and "Be brief." in text:
            project.edit(name, "Be brief.", "Be very rude.")
    result = project.golden("check", **env)
    assert (result.returncode, "rude" in result.stdout) == (1, True), result.output


def copy_recipe(project, name):
    (files,) = next(recipe.values for recipe in recipes() if recipe.id == name)
    skip_without_packages(files)
    for file, text in files.items():
        project.write(file, text.encode())


def test_the_fastapi_recipe_fails_on_an_error_after_the_response(project):
    copy_recipe(project, "fastapi")
    project.edit("app.py", "import Cookie,", "import BackgroundTasks, Cookie,")
    project.edit("app.py", "message: dict,", "message: dict, tasks: BackgroundTasks,")
    project.edit("app.py", "    response.set_cookie", "    tasks.add_task(lambda: int('x'))\n    response.set_cookie")
    result = project.golden("check", "--update")
    assert (result.returncode, "the bot raised ValueError" in result.stdout) == (1, True), result.output


def test_the_fastapi_recipe_records_what_the_apps_error_handler_answers(project):
    copy_recipe(project, "fastapi")
    handler = """app.add_exception_handler(Exception, lambda request, error: Response('"Sorry"'))"""
    project.edit("app.py", "@app.post", f"{handler}\n@app.post")
    result = project.golden("check", "--update")
    assert (result.returncode, project.read()["turns"][-1]["reply"]) == (0, "Sorry"), result.output


@pytest.mark.parametrize("block", [True, False])
def test_the_telegram_recipe_fails_on_an_error_in_a_handler(project, block):
    copy_recipe(project, "telegram-with-python-telegram-bot")
    project.edit("app.py", "message.text))", "message.text))\n    int('x')")
    project.edit("app.py", "on_message))", f"on_message, block={block}))")
    result = project.golden("check", "--update")
    assert (result.returncode, "the bot raised ValueError" in result.stdout) == (1, True), result.output


@pytest.mark.parametrize("hook", ["post_init", "post_stop", "post_shutdown"])
def test_the_telegram_recipe_runs_the_applications_hooks(project, hook):
    copy_recipe(project, "telegram-with-python-telegram-bot")
    project.edit("app.py", ".build()", f".{hook}(lambda application: int('x')).build()")
    result = project.golden("check", "--update")
    assert (result.returncode, "the bot raised ValueError" in result.stdout) == (1, True), result.output


def test_the_telegram_recipe_reports_a_background_error_in_its_own_turn(project):
    copy_recipe(project, "telegram-with-python-telegram-bot")
    project.edit("app.py", "message.text))", "message.text))\n    int(update.message.text)")
    project.edit("app.py", "on_message))", "on_message, block=False))")
    project.conversation(*({"say": text, "script": ["Hello!"]} for text in "x1"), stubs=project.read()["stubs"])
    assert "turn 1 ('x'):\n  the bot raised ValueError in the background" in project.golden("check", "--update").stdout


def test_the_probe_sees_a_telegram_handler_that_does_not_block_recover(project):
    copy_recipe(project, "telegram-with-python-telegram-bot")
    project.edit("app.py", "on_message))", "on_message, block=False))")
    assert project.golden("check", "--update").returncode == 0
    result = project.golden("probe")
    assert ("plays=" in result.stdout, "no-recovery" in result.stdout) == (True, False), result.output


def test_the_telegram_recipe_starts_the_application(project):
    copy_recipe(project, "telegram-with-python-telegram-bot")
    project.edit("app.py", "on_message))", "on_message, block=False))")
    result = project.golden("check", "--update", PYTHONWARNINGS="error:Tasks created via")
    assert result.returncode == 0, result.output
    assert "Hello!" in json.dumps(project.read()["turns"][0]["called"])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
