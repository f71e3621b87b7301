"""A programming error that is caught and logged is a problem, and is not recorded as the truth."""

import asyncio
import logging
import traceback

import openai
import pytest
import tenacity

from golden import check

pytestmark = pytest.mark.anyio

LOGGER = logging.getLogger("shop")
WAYS = {
    "logger": lambda: LOGGER.exception("Failed"),
    "warning": lambda: LOGGER.warning("Failed", exc_info=True),
    "formatted": lambda: LOGGER.error("Failed: %s", traceback.format_exc()),
    "printed": traceback.print_exc,
    "loguru": lambda: pytest.importorskip("loguru").logger.exception("Failed"),
}


def catching(work, log=WAYS["logger"]):
    def say(text):
        try:
            work()
        except Exception:
            log()
        return "Sorry"

    return say


@pytest.mark.parametrize("way", WAYS)
async def test_it_is_a_problem_that_shows_the_line_and_its_remedy_works(project, way):
    WAYS[way]()
    say = catching(lambda: {}["user"], WAYS[way])
    problems = await project.refused(say, "a")
    assert ('add "expect": {"raises": "KeyError"}' in problems, problems.count("KeyError: 'user'")) == (True, 1)
    await project.record(say, {"say": "a", "expect": {"raises": "KeyError"}})
    assert "expected KeyError" in (await check(project.path, bot=lambda text: "Sorry"))[0]


async def test_so_is_one_below_a_wrapper(project):
    retrying = tenacity.retry(stop=tenacity.stop_after_attempt(1))(lambda: None.text)
    assert "logged AttributeError" in await project.refused(catching(retrying), "a")


async def test_another_kind_of_error_or_a_low_level_is_none(project, caplog):
    caplog.set_level(logging.DEBUG)
    await project.record(catching(lambda: int("x")), "a")
    await project.record(catching(lambda: {}["user"], lambda: LOGGER.debug("Missing", exc_info=True)), "a")


@pytest.mark.parametrize("step", [{"error": 400}, {"refusal": "No"}, {"tool": "a", "mistake": True}, ""])
async def test_what_follows_from_an_injected_fault_is_none(project, step):
    def work():
        try:
            openai.OpenAI().chat.completions.create(model="m", messages=[])
        finally:
            {}["answer"]

    await project.record(catching(work), "a", script=[step])


async def test_an_error_that_is_logged_and_raised_again_is_one_problem(project):
    def log():
        LOGGER.exception("Failed")
        raise

    assert len(await check(project.conversation("a"), bot=catching(lambda: {}["user"], log))) == 1


def test_a_crash_comes_before_the_unused_steps_and_the_differences(project):
    bot = """
        import asyncio
        async def handle(): {}["user"]
        async def say(text): tasks.append(asyncio.create_task(handle()))
        tasks = []
    """
    project.configure(bot=bot)
    project.conversation({"say": "a", "script": ["Hello"], "reply": "Hello"})
    project.conversation(
        {"say": "a", "reply": None}, file="conversations/other.json"
    )  # The crash is then the commonest.
    output = project.golden("check").stdout
    assert output.index("KeyError") < min(output.index("never used"), output.index("expected"))
    assert "KeyError" in asyncio.run(check(project.root / "conversations"))[0]


FRAMEWORKS = {
    "telegram": """
        from telegram import User
        from telegram.ext import Application, ExtBot, TypeHandler
        class Offline(ExtBot):
            async def get_me(self, **options):
                self._bot_user = User(1, "Shop", True)
        async def handle(update, context): context.bot_data["user"]
        async def say(text):
            async with Application.builder().bot(Offline("1:made-up")).updater(None).build() as app:
                app.add_handler(TypeHandler(str, handle))
                await app.process_update(text)
    """,
    "streamlit": """
        from streamlit.testing.v1 import AppTest
        def say(text): return len(AppTest.from_file("app.py").run(timeout=20).markdown)
    """,
    "flask": """
        import flask
        app = flask.Flask("shop")
        app.get("/")(lambda: {}["user"])
        def say(text): return app.test_client().get("/").status_code
    """,
}


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework_that_catches_it(project, name):
    pytest.importorskip(name)
    project.configure(bot=FRAMEWORKS[name])
    project.write("app.py", '{}["user"]')
    project.conversation("a")
    result = project.golden("check", "--update", STREAMLIT_BROWSER_GATHER_USAGE_STATS="false")
    assert (result.returncode, "the bot logged KeyError" in result.stdout) == (1, True), result.output


async def test_a_bug_behind_a_500_is_not_recorded(project):
    fastapi, httpx = pytest.importorskip("fastapi"), pytest.importorskip("httpx")
    (app := fastapi.FastAPI()).get("/")(lambda: "text".contnt)

    async def say(text):
        transport = httpx.ASGITransport(app, raise_app_exceptions=False)
        return (await httpx.AsyncClient(transport=transport).get("http://app/")).status_code

    assert "AttributeError" in await project.refused(say, "a")
