"""Every argument of a watched tool counts, or is a problem that says it cannot."""

import collections
import dataclasses
import email.message
import email.mime.application
import email.mime.multipart
import email.utils
import fractions
import io
import sqlite3
import threading
import types
from unittest import mock

import httpx
import openai
import pydantic
import pytest
import sqlalchemy
from sqlalchemy import orm

from golden import GoldenError, check

pytestmark = pytest.mark.anyio

TOOLS = """
    def act(value=None, cls=None, self=None): pass
    class Account:
        def __init__(self, owner): self.owner, self.notes, self.api_key, self.bio, self._n = owner, [], "k", "x" * 101, 1
        def close(self): pass
        def say(self, text): return self.close()
        @staticmethod
        def book(cls): pass
"""


@pytest.fixture
def tools(project):
    project.write("tools.py", TOOLS)
    project.configure('tools = {act = "tools:act", close = "tools:Account.close", book = "tools:Account.book"}')
    return project.imported("tools")


def mail(text):
    message = email.message.EmailMessage()
    message["To"], message["Message-ID"] = "ana@example.com", email.utils.make_msgid(domain="example.com")
    message.set_content("Hello")
    message.add_attachment(text.encode(), "application", "pdf")
    message.as_bytes()  # This chooses a boundary.
    return message


class Plain:
    def __init__(self, inner):
        self.inner, self.me = inner, self


class Private:
    __slots__ = ("_amount",)

    def __init__(self, amount):
        self._amount = amount


class WithProperty:
    amount = property(lambda self: self._amount)

    def __init__(self, amount):
        self.currency, self._amount = "EUR", amount


@dataclasses.dataclass
class Order:
    def __init__(self, later):
        self.later = later


class Item(pydantic.BaseModel):
    pass


class Tent(Item):
    size: str = pydantic.Field(exclude=True)


class Basket(pydantic.BaseModel):
    item: Item


def with_code(thing, code):
    thing.code = code
    return thing


def committed_row(text):
    class Base(orm.DeclarativeBase):
        pass

    class Row(Base):
        __tablename__ = "rows"
        name: orm.Mapped[str] = orm.mapped_column(primary_key=True)

    Base.metadata.create_all(engine := sqlalchemy.create_engine("sqlite://"))
    with orm.Session(engine) as session:
        session.add(row := Row(name=text)), session.commit()
    engine.dispose()
    return row


VALUES = {
    "attribute beside a dataclass's fields": Order,
    "excluded field of a subclass": lambda text: Basket(item=Tent(size=text)),
    "attribute of a list": lambda text: with_code(type("Cart", (list,), {})(), text),
    "attribute of an exception": lambda text: with_code(type("Refused", (Exception,), {})(), text),
    "expired row": committed_row,
    "URL": httpx.URL,
    "form": lambda text: pytest.importorskip("werkzeug.datastructures").MultiDict([("a", "1"), ("a", text)]),
    "email": mail,
    "frozendict": lambda text: frozendict(amount=text),
    "sentinel": sentinel,
    "template": lambda text: t"delete from {text}",
    "deque": lambda text: collections.deque([text]),
    "values of a dict": lambda text: {1: text}.values(),
    "namespace": lambda text: types.SimpleNamespace(amount=text),
    "objects within objects": lambda text: Plain(Plain(Plain(Plain(text)))),
    "private slots": Private,
    "property": WithProperty,
    "buffer": lambda text: io.BytesIO(text.encode()),
    "exception": ValueError,
    "fraction": lambda text: fractions.Fraction(1, len(text)),
    "function": lambda text: len if text == "ten" else max,
    "array": lambda text: pytest.importorskip("numpy").array([len(text)]),
    "table": lambda text: pytest.importorskip("pandas").DataFrame({"a": [text]}),
}


@pytest.mark.parametrize("kind", VALUES)
async def test_a_change_to_any_value_fails(project, tools, kind):
    VALUES[kind]("ten")
    await project.record(lambda text: tools.act(VALUES[kind]("ten")), "a")
    assert "called" in (await check(project.path, bot=lambda text: tools.act(VALUES[kind]("seven"))))[0]


async def test_arguments_named_self_and_cls_count_unless_they_are_the_methods_own(project, tools):
    data = await project.record(lambda text: [tools.act(cls="first", self="me"), tools.Account.book("second")], "a")
    assert [each["args"] for each in data["turns"][0]["called"]] == [
        {"value": None, "cls": "first", "self": "me"},
        {"cls": "second"},
    ]


async def test_the_short_public_attributes_of_the_object_are_recorded_unless_it_is_the_bot(project, tools):
    data = await project.record(lambda text: tools.Account("ana").close(), "a")
    assert data["turns"][0]["called"] == [{"tool": "close", "args": {}, "self": {"owner": "ana"}}]
    for bot, options in (("tools:Account.say", {"owner": "ana"}), (lambda: tools.Account("ana").say, {})):
        assert (await project.record(bot, "a", options=options))["turns"][0]["called"] == [
            {"tool": "close", "args": {}}
        ]


async def test_so_are_the_class_that_inherits_the_method_a_short_key_and_a_short_list(project, tools):
    class Shared(tools.Account):
        def __init__(self):
            self.key, self.to, self.signing_key = "SHOP-1", ["ana"], "made-up"

    (call,) = (await project.record(lambda text: Shared().close(), "a"))["turns"][0]["called"]
    assert call["self"] == {"<Shared>": {"key": "SHOP-1", "to": ["ana"]}}


async def test_a_response_is_no_handle(project, tools):
    assert "a value of type Response" in await project.refused(lambda text: tools.act(httpx.Response(200)), "a")


async def test_a_handle_is_recorded_by_its_type(project, tools):
    def say(text):
        tools.act([sqlite3.connect(":memory:"), httpx.Client(), openai.OpenAI().chat, threading.Event(), mock.Mock()])

    (call,) = (await project.record(say, "a"))["turns"][0]["called"]
    assert call["args"]["value"] == ["<Connection>", "<Client>", "<Chat>", "<Event>", "<Mock>"]


async def test_any_other_value_is_a_problem_whose_remedy_leaves_just_that_out(project, tools):
    def say(text):
        tools.act(Plain({"rows": (row for row in "ab"), "id": 7}))

    assert "add 'act.value.inner.rows' to `omit_args`" in await project.refused(say, "a")
    project.configure('tools = {act = "tools:act"}\nomit_args = ["act.value.inner.rows", "act.cls"]')
    (call,) = (await project.record(say, "a"))["turns"][0]["called"]
    assert call["args"] == {"value": {"<Plain>": {"inner": {"id": 7}, "me": "<Plain>"}}, "self": None}


async def test_omit_args_must_name_a_watched_tool(project):
    project.configure('omit_args = ["act.value"]')
    with pytest.raises(GoldenError, match="names no argument of a watched tool"):
        await check(project.conversation("a"), bot=str)
