"""Methods, functions and factories; replies; and `golden.current()`."""

import asyncio
import contextlib
import dataclasses
import datetime
import decimal
import enum
import sqlite3
import uuid

import anyio
import pydantic
import pytest

import golden
from golden import GoldenError, check

pytestmark = [pytest.mark.anyio]
both_backends = pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])


class Counter:
    def __init__(self, start=0):
        self.count = start

    def say(self, text, user="nobody"):
        self.count += 1
        return f"{self.count} {text} {user}"

    async def say_async(self, text, user="nobody"):
        await anyio.sleep(60)
        return self.say(text, user)

    def pieces(self, text, user="nobody"):
        yield from self.say(text, user)

    async def pieces_async(self, text, user="nobody"):
        for piece in self.say(text, user):
            yield piece


def factory(start):
    return Counter(start).say_async


async def async_factory(start):
    return Counter(start).say


@contextlib.contextmanager
def managed(start):
    yield Counter(start).say


@contextlib.asynccontextmanager
async def async_managed(start):
    yield Counter(start).say_async


@both_backends
@pytest.mark.parametrize(
    "bot",
    [
        *(Counter.say, Counter.say_async, Counter.pieces, Counter.pieces_async, "test_bots:Counter.say"),
        *(factory, async_factory, managed, async_managed),
    ],
)
async def test_each_conversation_gets_a_fresh_bot(project, bot, anyio_backend):
    replies = await project.replies(bot, "a", {"say": "b", "with": {"user": "ana"}}, options={"start": 10})
    assert replies == ["11 a nobody", "12 b ana"]


async def test_a_function_gets_options_and_with_which_wins(project):
    def say(message, tone, user="nobody"):
        message["items"].append("changed")
        return [message, tone, user]

    turn = {"say": {"items": []}, "with": {"user": "ana"}}
    data = await project.record(say, turn, options={"tone": "dry", "user": "all"})
    assert data["turns"] == [turn | {"reply": [{"items": ["changed"]}, "dry", "ana"]}]


async def test_a_class_is_entered_and_left_and_may_greet(project):
    events = []

    class Bot:
        async def __aenter__(self):
            golden.current().send((await golden.current().model.complete("Greet them.")).text)

        async def __aexit__(self, *error):
            events.append("left")

        async def say(self, text):
            return text

    assert await project.replies(Bot.say, {"script": ["Welcome"]}, "a") == [["Welcome"], "a"]
    assert events == ["left", "left"]


async def test_an_inherited_method_is_not_guessed_at(project):
    class Base:
        def say(self, text):
            return "base"

    class Special(Base):
        pass

    with pytest.raises(GoldenError, match="inherited by other classes"):
        await check(project.conversation("a"), bot=Special.say)


@pytest.mark.parametrize(
    ("bot", "options", "message"),
    [
        (Counter.say, {"strat": 1}, "`options` do not fit Counter: got an unexpected keyword argument 'strat'"),
        (lambda text: text, {"tone": 1}, "unexpected keyword argument 'tone'"),
        (Counter, {}, "the Counter that it gave cannot be called. Name a method"),
        (3, {}, "the bot is of type int"),
    ],
)
async def test_a_bot_that_cannot_be_built(project, bot, options, message):
    with pytest.raises(GoldenError) as error:
        await check(project.conversation("a", options=options), bot=bot)
    assert message in str(error.value)


async def test_a_bot_that_cannot_be_imported_shows_its_line(project):
    project.configure(bot="import json\nimport not_installed\n")
    with pytest.raises(GoldenError, match=r"(?s)importing 'bot' failed.*line 2.*No module named 'not_installed'"):
        await check(project.conversation("a"))


async def test_a_module_that_hides_the_bot_is_an_error(project):
    project.write("json.py", "def loads(text): return 'mine'")
    with pytest.raises(GoldenError, match="'json' is already imported"):
        await check(project.conversation("a"), bot="json:loads")


@both_backends
async def test_a_blocking_bot_may_run_its_own_loop_and_use_the_callers_sqlite(project, anyio_backend):
    database = sqlite3.connect(":memory:")

    async def nap():
        await asyncio.sleep(1800)
        await anyio.sleep(1800)

    def say(text):
        asyncio.run(nap())
        with contextlib.closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(nap())
        return [database.execute("select 7").fetchone()[0], f"{datetime.datetime.now():%H:%M}"]

    assert await project.replies(say, "a", "b") == [[7, "11:00"], [7, "13:00"]]
    await anyio.sleep(0.001)
    database.close()


class Colour(enum.Enum):
    RED = "red"


class Order(pydantic.BaseModel):
    id: uuid.UUID
    total: decimal.Decimal


@dataclasses.dataclass
class Card:
    colour: Colour
    when: datetime.date
    order: Order


async def test_replies_are_converted(project):
    card = Card(Colour.RED, datetime.date(2025, 1, 2), Order(id=uuid.UUID(int=1), total="1.50"))
    assert await project.replies(lambda text: (card, {"b", "a"}, {1: None}), "a") == [
        [
            {"colour": "red", "when": "2025-01-02", "order": {"id": str(uuid.UUID(int=1)), "total": "1.50"}},
            ["a", "b"],
            {"1": None},
        ]
    ]


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([object()], "of type object"),
        (float("nan"), "nan"),
        (circular(), "holds itself"),
        ({1: 1, "1": 2}, "same as text"),
    ],
    ids=["object", "nan", "circular", "keys"],
)
async def test_a_reply_that_is_not_json_is_a_clear_problem(project, value, message):
    problems = await project.refused(lambda text: value, "a")
    assert message in problems
    assert "0x" not in problems


async def test_a_turn_holds_what_was_sent_until_the_bots_tasks_are_idle(project):
    async def say(text):
        async def later():
            for _ in range(5):
                await asyncio.sleep(0)
            golden.current().send({"late": text})

        golden.current().send("typing")
        say.task = asyncio.create_task(later())
        return None if text == "a" else "done"

    assert await project.replies(say, "a", "b") == [["typing", {"late": "a"}], ["typing", {"late": "b"}, "done"]]


async def test_the_model_answers_in_each_form(project):
    async def say(text):
        model, clock = golden.current().model, golden.current().clock
        first = await model.complete([{"role": "user", "content": text}], model="big")
        second = model.complete_sync("again")
        pieces = [piece async for piece in model.stream("more")]
        await clock.sleep(30)
        call = first.tool_calls[0]
        return [call.name, call.args, first.stop_reason, second.text, second.usage.output, pieces, clock.now()]

    script = [{"tool": "f", "args": {"x": 1}}, {"text": "b", "usage": {"output": 9}, "latency": "1m"}, "c d"]
    assert await project.replies(say, {"say": "a", "script": script}) == [
        ["f", {"x": 1}, "tool_use", "b", 9, ["c", " d"], "2025-01-06T09:01:30Z"]
    ]


@pytest.mark.parametrize(
    "name",
    [
        "ServerError",
        "RateLimit",
        "Overloaded",
        "Timeout",
        "ConnectionError",
        "AuthError",
        "BadRequest",
        "ContextTooLong",
    ],
)
async def test_the_model_raises_goldens_own_errors(project, name):
    data = await project.record(lambda text: golden.current().model.complete_sync(text), "a", script=[{"error": name}])
    assert (data["turns"][0]["reply"], data["turns"][0]["raised"]) == ("", name)
    assert issubclass(getattr(golden, name), golden.ModelError)


async def test_outside_a_play_current_is_an_error_and_span_is_nothing(project):
    with pytest.raises(GoldenError, match="only inside a play"):
        golden.current()
    golden.span("route", to="sales")
    report = await check(project.conversation({"say": "a", "reply": None}), bot=lambda t: golden.span("route", to=t))
    assert report.trace == [{"name": "route", "turn": 1, "to": "a"}, {"name": "reply", "turn": 1, "reply": None}]


@pytest.mark.parametrize("error", [ValueError("boom"), SystemExit(0), asyncio.CancelledError()])
async def test_an_exception_with_no_scripted_cause_is_a_problem(project, error):
    async def say(text):
        raise error

    assert f"the bot raised {type(error).__name__}." in await project.refused(say, "a")


async def test_an_exception_is_recorded_if_a_rule_names_it(project):
    data = await project.record(lambda text: {}[text], {"say": "a", "expect": {"raises": "LookupError"}})
    assert data["turns"][0]["raised"] == "KeyError"
    assert "got no exception" in await project.refused(lambda text: "", {"say": "a", "expect": {"raises": "KeyError"}})


@pytest.mark.parametrize("bug", [AttributeError("oops"), ExceptionGroup("several", [KeyError("oops")])])
async def test_a_bug_in_an_error_handler_is_never_recorded(project, bug):
    async def say(text):
        try:
            await golden.current().model.complete(text)
        except golden.ServerError:
            raise bug from None

    assert "oops" in await project.refused(say, "a", script=[{"error": "ServerError"}])


async def test_a_turn_that_does_not_fit_the_bot(project):
    assert "does not fit the bot: missing a required argument: 'history'" in await project.refused(
        lambda text, history: 1, "a"
    )


@dataclasses.dataclass(slots=True)
class Approve:
    order: str


@dataclasses.dataclass
class Reject:
    order: str


@pytest.mark.parametrize("wrap", [lambda action: action, lambda action: {"plan": [action]}])
async def test_another_class_with_the_same_fields_is_a_change(project, wrap):
    assert await project.replies(lambda text: wrap(Approve(text)), "7") == [wrap({"order": "7"})]
    (problem,) = await check(project.path, bot=lambda text: wrap(Reject(text)))
    assert "Approve" in problem and "Reject" in problem


@pytest.mark.parametrize("library", ["attrs", "msgspec", "pydantic"])
async def test_so_it_is_in_any_library_and_place_in_a_list_but_the_order_of_keys_is_not(project, library):
    module = pytest.importorskip(library)
    make = {
        "attrs": lambda name: module.make_class(name, ["n"]),
        "msgspec": lambda name: module.defstruct(name, ["n"], module=__name__),
        "pydantic": lambda name: module.create_model(name, n=int),
    }[library]
    yes, no = make("Yes")(n=1), make("No")(n=1)
    await project.record(lambda text: {"a": [yes, no, no], "b": no}, "a")
    assert await check(project.path, bot=lambda text: {"b": no, "a": [yes, no, no]}) == []
    assert await check(project.path, bot=lambda text: {"a": [yes, no, yes], "b": no})


async def test_annotations_may_name_what_only_a_type_checker_imports(project):
    bot = """
        import dataclasses, typing
        if typing.TYPE_CHECKING:
            from shop import Query
        @dataclasses.dataclass
        class Hit:
            title: str
        def find(query: Query) -> Hit: pass
        def say(text: Query): return find(text).title
    """
    project.configure('tools = {find = "bot:find"}', bot)
    assert await project.replies(None, "a", stubs={"find": {"returns": {"title": "T"}}}) == ["T"]
