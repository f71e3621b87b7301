"""Ways in which a module can remember. Each defines `remember(text)`, which returns all that it has been told."""


def appending(setup, to="store"):
    return f"{setup}\ndef remember(text):\n    {to}.append(text)\n    return list({to})"


def counting(setup, step):
    return f"{setup}\ndef remember(text): return {step}"


def in_sqlite(setup, run="db.execute"):
    return f"""{setup}
def remember(text):
    {run}("create table if not exists notes(text)")
    {run}(f"insert into notes values ('{{text}}')")
    return [row[0] for row in {run}("select * from notes")]"""


SHAPES = {
    "list": appending("store = []"),
    "dict of lists": appending("sessions = {}", "sessions.setdefault('u', [])"),
    "nested in a tuple": appending("pair = ('a', {'deep': [[]]})", "pair[1]['deep'][0]"),
    "inside a frozendict": appending("fixed = frozendict(store=[])", "fixed['store']"),
    "beside a lazy import and a sentinel": counting(
        "lazy from colorsys import ONE_THIRD\nNONE = sentinel('NONE')\nstore = []",
        "store.append(ONE_THIRD) or len(store)",
    ),
    "defaultdict": appending("import collections\nsessions = collections.defaultdict(list)", "sessions['u']"),
    "deque": appending("import collections\nstore = collections.deque(maxlen=9)"),
    "set": counting("seen = set()", "seen.add(text) or sorted(seen)"),
    "order of an OrderedDict": counting(
        "import collections\nlru = collections.OrderedDict(a=1, b=1, c=1)",
        "lru.move_to_end(next(iter(lru))) or list(lru)",
    ),
    "renamed key": counting("d = {'k': None}", "d.update({next(iter(d)) + text: d.pop(next(iter(d)))}) or list(d)"),
    "rebound global": "n = 0\ndef remember(text):\n    global n\n    n += 1\n    return n",
    "global equal to the old": "n = 1\ndef remember(text):\n    global n\n    was, n = n, True\n    return was",
    "new global": appending("", "globals().setdefault('store', [])"),
    "class attribute": appending("class Bot:\n    store = []", "Bot.store"),
    "singleton": appending(
        "class One:\n    it = None\n    @classmethod\n    def get(cls):\n        cls.it = cls.it or [0]\n        return cls.it",
        "One.get()",
    ),
    "metaclass": appending(
        "class Meta(type):\n    made = {}\n    def __call__(cls): return cls.made.setdefault(cls, [])\nclass One(metaclass=Meta): pass\ndel Meta",
        "One()",
    ),
    "default argument": appending("def get(store=[]): return store", "get()"),
    "keyword default of a method": appending("class A:\n    def get(self, *, store=[]): return store", "A().get()"),
    "function attribute": appending("def f(): pass\nf.store = []", "f.store"),
    "closure": "def make():\n    n = 0\n    def remember(text):\n        nonlocal n\n        n += 1\n        return n\n    return remember\nremember = make()",
    "instance": appending("class A:\n    def __init__(self): self.store = []\na = A()", "a.store"),
    "slots": "import dataclasses\n@dataclasses.dataclass(slots=True)\nclass A:\n    said: str = ''\na = A()\ndef remember(text):\n    a.said += text\n    return a.said",
    "pydantic": "import pydantic\nclass A(pydantic.BaseModel, validate_assignment=True):\n    said: str = ''\na = A()\ndef remember(text):\n    a.said += text\n    return a.said",
    "namespace": appending("import types\nns = types.SimpleNamespace(store=[])", "ns.store"),
    "bound method": appending(
        "class A:\n    def get(self): return vars(self).setdefault('s', [])\nget = A().get", "get()"
    ),
    "partial": appending("import functools\nget = functools.partial(lambda store: store, [])", "get()"),
    "thread-local": appending("import threading\nlocal = threading.local()", "vars(local).setdefault('s', [])"),
    "context variable": appending("import contextvars\nvar = contextvars.ContextVar('v', default=[])", "var.get()"),
    "lru_cache": appending("import functools\n@functools.lru_cache\ndef get(): return []", "get()"),
    "cached method": appending(
        "import functools\nclass A:\n    @staticmethod\n    @functools.cache\n    def get(): return []", "A.get()"
    ),
    "cached_property": appending(
        "import functools\nclass A:\n    @functools.cached_property\n    def store(self): return []\na = A()", "a.store"
    ),
    "TTL cache": appending("import cachetools\nttl = cachetools.TTLCache(9, 60)", "ttl.setdefault('u', [])"),
    "decorated by a library": appending("import cachetools\n@cachetools.cached({})\ndef get(): return []", "get()"),
    "counter": counting("import itertools\nids = itertools.count(7, 2)", "next(ids)"),
    "random": counting("import random\ndice = random.Random(1)", "dice.random()"),
    "StringIO": counting("import io\nout = io.StringIO()", "out.write(text) and out.getvalue()"),
    "bytearray": counting("out = bytearray()", "out.extend(text.encode()) or out.decode()"),
    "queue": counting("import queue\njobs = queue.Queue()", "jobs.put(text) or jobs.qsize()"),
    "simple queue": counting("import queue\njobs = queue.SimpleQueue()", "jobs.put(text) or jobs.qsize()"),
    "event": counting("import threading\ngreeted = threading.Event()", "[greeted.is_set(), greeted.set()]"),
    "variable": counting("import os", "os.environ.update(SAID=os.getenv('SAID', '') + text) or os.environ['SAID']"),
    "open file": counting("source = open(__file__)", "source.read(3)"),
    "SQLite in memory": in_sqlite("import sqlite3\ndb = sqlite3.connect(':memory:')"),
    "SQLite with uncommitted rows and a cursor": in_sqlite(
        "import sqlite3\ndb = sqlite3.connect(':memory:').cursor()\ndb.execute('create table notes(text)')\ndb.execute(\"insert into notes values ('seed')\")"
    )
    + " + [db.execute('select * from notes').fetchone()[0]]",
    "SQLAlchemy in memory": in_sqlite(
        "import sqlalchemy\nengine = sqlalchemy.create_engine('sqlite://')\ndef run(sql):\n    with engine.begin() as db:\n        rows = db.exec_driver_sql(sql)\n        return rows.all() if rows.returns_rows else None",
        "run",
    ),
}

WITH_HEAVY_PACKAGES = {
    "numpy array": ("numpy", counting("import numpy\nsums = numpy.zeros(2)", "sums.__iadd__(1).tolist()")),
    "numpy generator": ("numpy", counting("import numpy\ndice = numpy.random.default_rng(1)", "dice.random()")),
    "pandas table": (
        "pandas",
        counting(
            "import pandas\nstock = pandas.DataFrame({'left': range(50_000), 'by': ''})",
            "stock.loc.__setitem__((0, 'by'), stock.by[0] + text) or stock.by[0]",
        ),
    ),
    "LangChain history": (
        "langchain_core",
        counting(
            "from langchain_core.vectorstores import InMemoryVectorStore\nfrom langchain_core.embeddings import FakeEmbeddings\nindex = InMemoryVectorStore(FakeEmbeddings(size=2))",
            "index.add_texts([text], ids=[str(len(index.store))])",
        ),
    ),
    **{
        f"LangGraph {name}": (
            "langgraph.checkpoint.sqlite",
            counting(
                f"""import operator, sqlite3, typing
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph
class State(typing.TypedDict):
    said: typing.Annotated[list, operator.add]
graph = StateGraph(State).add_node("n", lambda state: {{}}).set_entry_point("n").compile(checkpointer={saver})""",
                "graph.invoke({'said': [text]}, {'configurable': {'thread_id': '1'}})['said']",
            ),
        )
        for name, saver in {
            "checkpointer": "InMemorySaver()",
            "on SQLite in memory": "SqliteSaver(sqlite3.connect(':memory:', check_same_thread=False))",
        }.items()
    },
    "FastAPI state": ("fastapi", appending("import fastapi\napp = fastapi.FastAPI()\napp.state.s = []", "app.state.s")),
}
