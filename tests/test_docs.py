"""The docs' examples, run in order in an empty project."""

import json
import re
import shlex
import tomllib

import pytest
from conftest import ROOT

from golden import config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {"bots.md": ("fastapi", "flask")}
# The README shows a failure, but not the bot behind it.
README_BOT = """
    import openai
    def say(text):
        try:
            return openai.OpenAI().responses.create(model="m", input=text)
        except openai.APIError as error:
            return str(error).partition(" - ")[0]
"""


def blocks(page):
    return re.findall(r'^```(\w+)(?: (title|shows)="(.*?)")?\n(.*?)^```$', page.read_text("utf-8"), re.M | re.S)


def run_console(project, provider, text):
    for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        program, *args = shlex.split(command)
        if program == "git":
            project.git(*args)
            continue
        # In a chat, what follows "you:" is typed, and what follows "bot:" is the provider's answer.
        typed, provider.steps = (re.findall(rf"^{who}: (.*)", expected, re.M) for who in ("you", "bot"))
        expected = re.sub(r"(?m)^(Chat with|you: |bot: ).*\n", "", expected)
        output = getattr(project, program)(*args, **({"stdin": "\n".join(typed), **provider.env} if typed else {}))
        pattern = ".*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n|\.\.\.$", expected)))
        assert re.fullmatch(pattern, output.stdout, re.S), f"$ {command}\n{output.output}"


def apply_diff(path, text):
    source = path.read_text()
    for old, new in re.findall(r"^-(.*)\n\+(.*)", text, re.M):
        assert old in source
        source = source.replace(old, new)
    path.write_text(source)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples(project, provider, page):
    for package in NEEDS.get(page.name, ()):
        pytest.importorskip(package)
    if page.name == "README.md":
        project.configure(bot=README_BOT)
    for language, role, name, text in blocks(page):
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
