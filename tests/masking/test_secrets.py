"""Secrets are never stored or shown."""

import json
import os
import re

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from golden import check
from golden.masking.masks import Masks
from golden.masking.secrets import short_digest

pytestmark = pytest.mark.anyio

KEY = "made-up/Key+1234567890"
BOT = """
    import os, urllib.parse, openai
    def say(text):
        key = os.environ["WEATHER_API_KEY"]
        if text == "crash":
            raise ValueError(f"refused {key}")
        chat = openai.OpenAI().chat.completions
        messages = [{"role": "system", "content": f"The key is {key}."}, {"role": "user", "content": text}]
        message = chat.create(model="m", messages=messages).choices[0].message
        url = "http://localhost/?key=" + urllib.parse.quote(key, safe="")
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": url}
        return {key: chat.create(model="m", messages=[*messages, message, result]).choices[0].message.content + key}
"""


def test_a_key_is_in_no_file_and_no_output_and_the_file_replays_with_another(project):
    project.configure(bot=BOT)
    path = project.conversation({"say": "a", "script": [{"tool": "weather", "mistake": True}, "Your key: "]})
    project.conversation("crash", file="conversations/crash.json")
    outputs = [
        project.golden("check", "--json", "before.json", WEATHER_API_KEY=KEY).output,
        project.pytest("--junitxml=junit.xml", WEATHER_API_KEY=KEY).output,
        project.golden("check", "--update", "--json", "after.json", WEATHER_API_KEY=KEY).output,
    ]
    assert all("ValueError: refused <WEATHER_API_KEY>" in output for output in outputs)
    files = [file.read_text("latin-1") for file in project.root.rglob("*") if file.is_file()]
    assert not any("1234567890" in text for text in outputs + files)
    assert path.read_text().count("<WEATHER_API_KEY>") == 3
    assert "<WEATHER_API_KEY>" in next(path.parent.glob("_prompts/*.json")).read_text()
    assert project.golden("check", str(path), WEATHER_API_KEY="another-made-up-0").returncode == 0


@pytest.mark.parametrize(
    "key",
    [
        "sk-proj-" + "Ab1" * 12,
        "AIza" + "x" * 35,
        "ghp_" + "a1" * 18,
        "-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----",
    ],
)
async def test_a_well_known_shape_is_hidden_without_a_variable(project, key):
    assert await project.replies(lambda text: f"use {key}.", "a") == [f"use <secret:{short_digest(key)}>."]
    report = await check(project.conversation({"say": f"mine is {key}", "reply": key}), bot=lambda text: "no")
    assert key[8:24] not in report[0]


async def test_plain_text_is_not_taken_for_a_secret(project, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "password")
    monkeypatch.setenv("SORT_KEY", "id")
    text = "Reset your password by id, or ask-the-help-desk-about-your-account."
    assert await project.replies(lambda _: text, "a") == [text]


async def test_a_secret_that_the_bot_loads_for_itself_is_hidden(project, monkeypatch):
    monkeypatch.delenv("LATE_TOKEN", raising=False)

    def say(text):
        monkeypatch.setenv("LATE_TOKEN", KEY)
        return KEY

    assert await project.replies(say, "a") == ["<LATE_TOKEN>"]


async def test_a_rule_sees_the_secret_that_it_forbids(project):
    key = "sk-" + "Ab1" * 12
    problems = await project.refused(lambda text: key, {"say": "a", "expect": {"excludes": "sk-"}})
    assert "'sk-' is in '<secret:" in problems


async def test_secrets_in_a_dotenv_file_or_a_field_that_names_one(project):
    project.configure()
    project.write(
        ".env", "weather_api_key=made-up-0001\nexport MAPS_KEY_PROD='made-up-0002'\nKEY_FILE=service-account.json"
    )
    link = "https://localhost/help?article_key=returns-policy-for-books"
    said = ["made-up-0001 made-up-0002 service-account.json", {"api_key": "made-up-000000003"}, link]
    assert await project.replies(lambda text: said, "a") == [
        ["<weather_api_key> <MAPS_KEY_PROD> service-account.json", {"api_key": "<secret:hbqh>"}, link]
    ]


VALUE = "madeUp0123456789abcd"


@pytest.mark.parametrize(
    "said",
    [
        {"refresh_token": VALUE},
        {"user": {"sessionToken": VALUE}},
        {"X-Api-Key": VALUE},
        {"Authorization": f"Basic {VALUE}"},
        {"Authorization": f"Token {VALUE}"},
        {"client_secret": f"madeUp&{VALUE}"},
        {"password": "madeUp01"},
        {"password": "madeUp&!"},
        "Password=madeUp01;Database=staging",
        "http://localhost/?key=madeUp-mP7vL4_nR8tY1-wB5cD3",
        "http://localhost/?key=madeUpOfLettersAlone",
        f'OpenAI(api_key="{VALUE}")',
        json.dumps({"api_key": VALUE}),
        json.dumps(json.dumps({"secret": VALUE})),
        repr({"client_secret": VALUE}),
        f"client_secret={VALUE}&grant_type=x",
        f"user=u&token={VALUE}",
        f"http://localhost/?key={VALUE}",
        f"http://localhost/?a=1&appid={VALUE}",
        f"api_key: {VALUE}",
        f"Your API key: {VALUE}",
        'Content-Disposition: form-data; name="password"\r\n\r\nmadeUp01\r\n--boundary',
        ["mysql", "--password", "madeUp01", "--token", VALUE, "-u", "ana:madeUp01"],
        f"curl -u ana:madeUp01 --token {VALUE} localhost",
        f"<Password>madeUp01</Password><ApiKey>{VALUE}</ApiKey>",
        {"auth": ["ana", "madeUp01"], "headers": [["X-Api-Key", VALUE]], "env": {"name": "DB_PW", "value": "madeUp01"}},
        f"https://{VALUE}@localhost/a.git?auth={VALUE}&consumer_key={VALUE}&pw=madeUp01x",
        f"Authorization: Basic {VALUE}",
        "password: madeUp01, and then",
        "password: madeUpQzXwvRt, and then",
        "**Password:** `madeUp01`",
        "PASSWORD=madeUp!x0 DEBUG=1",
        "SMTP_PASS=madeUp01",
        f"SHOP_KEY={VALUE}",
        "Server=a;Uid=b;Pwd=madeUp;Encrypt=yes",
        f"AccountName=a;AccountKey={VALUE};EndpointSuffix=b",
        f"curl -H 'Authorization: Bearer {VALUE}'",
    ],
)
async def test_a_value_under_a_secrets_name_is_hidden_in_any_notation(project, said):
    (reply,) = await project.replies(lambda text: said, "a")
    hidden = re.sub(r"<secret(1|:[a-z]{4})>", "<>", json.dumps(reply))
    assert hidden == re.sub(r"madeUp[\w!-]*(&madeUp\w+|&!)?", "<>", json.dumps(said))


@pytest.mark.parametrize(
    "said",
    [
        "http://localhost/download?key=invoice-2025-grace.pdf",
        {"next_page_token": VALUE, "max_tokens": VALUE, "password": "Password", "sort_key": VALUE},
        "Your token: it is in the settings. The bearer instrument is secret.",
        "Sorted by price_ascending.",
        "Type login <password> and then Enter. In code, password=getUserPassword() is used.",
        {"required": ["password", "address_line1"], "pwd": "/srv/app/prod"},
        "Reset your password: https://localhost/reset/1, or see Password: **Settings**.",
        "https://localhost:8443/users/ana@example.com and http://[::1]:80/@ana",
        "Our Basic Subscription and Basic JavaScript12 courses.",
        {"idempotency_key": VALUE, "token_id": VALUE, "PWD_HINT": VALUE},
        "请使用 Bearer 令牌进行身份验证，令牌的有效期为30天，过期后请重新申请。",  # noqa: RUF001
        "OpenAI(api_key=settings.openai_api_key,timeout=5), with password=os.environ['DB']",
    ],
)
async def test_what_only_looks_like_a_secret_is_compared(project, said, monkeypatch):
    monkeypatch.setenv("DEFAULT_SORT_KEY", "price_ascending")
    assert await project.replies(lambda text: said, "a") == [said]


@pytest.mark.parametrize(
    "password", ["kQzXwvRtLpmNbHj", "plum-otter-velvet-crane", "plum otter velvet crane", "plum-Größe-crane"]
)
@pytest.mark.parametrize("place", ["data", "params", "json", "files", "xml"])
async def test_a_password_with_no_digit_is_hidden_wherever_a_request_has_it(project, listener, password, place):
    def say(text):
        fields = {"password": (None, password) if place == "files" else password, "user": "ana"}
        given = {"content": f"<password>{password}</password><user>ana</user>"} if place == "xml" else {place: fields}
        httpx.post(listener.url, **given)

    recorded = json.dumps(await project.record(say, "a", stubs={"POST *": {"returns": ""}}))
    assert "<secret" in recorded and "ana" in recorded
    assert not re.search("kQzX|plum|crane", recorded)


async def test_a_sentence_under_the_name_password_is_hidden_but_still_compared(project):
    await project.record(lambda text: {"password": "must have a digit"}, "a")
    assert await check(project.path, bot=lambda text: {"password": "must have a comma"})


def test_an_import_and_a_recorded_stub_hide_dotenv_and_masks_named_as_secrets(project):
    bot = "def login(): return 'made-up-0001 acme_0123 T-1'\ndef say(text): return login()"
    project.configure("tools = {login = 'bot:login'}\nmasks = {acme_key = 'acme_\\d+', ticket = 'T-\\d'}", bot)
    project.write(".env", "CRM_KEY=made-up-0001")
    project.write("log.json", json.dumps([{"role": "user", "content": "made-up-0001 acme_0123 T-1"}]))
    project.conversation("a")
    assert project.golden("record", "conversations/chat.json", "--stubs").returncode == 0
    assert project.golden("import", "log.json", "--out", "logs").stdout.endswith("golden check --update logs\n")
    assert project.read()["turns"][0]["stubs"]["login"]["returns"] == "<CRM_KEY> <acme_key1> T-1"
    assert project.read("logs/log-001.json")["turns"][0]["say"] == "<CRM_KEY> <acme_key1> T-1"


def test_a_text_met_before_its_secret_was_known_is_hidden_afterwards():
    masks = Masks({"ticket": "T-1"})
    assert masks.hide(KEY) == KEY
    masks.learn({"SHOP_KEY": KEY})
    assert masks.hide(KEY) == "<SHOP_KEY>"


@pytest.mark.parametrize(
    "name",
    [
        "DB_PASS",
        "MYSQL_PWD",
        "PGPASSWORD",
        "DEVOPS_PAT",
        "API_KEYS",
        "GPG_PASSPHRASE",
        "SESSION_COOKIE",
        "GCP_CREDENTIALS",
        "SECRET_KEY_BASE",
        "OPENAI_API_KEY_ACME",
        "AWS_ACCESS_KEY_ID",
        "STORAGE_CONNECTION_STRING",
        "SENTRY_DSN",
        "apiToken",
    ],
)
async def test_a_variable_named_like_a_secret_is_hidden_and_may_differ(project, monkeypatch, name):
    monkeypatch.setenv(name, KEY)
    assert await project.replies(lambda text: os.environ[name], "a") == [f"<{name}>"]
    monkeypatch.setenv(name, "another-made-up-0")
    assert await check(project.path, bot=lambda text: os.environ[name]) == []


async def test_each_key_of_a_list_is_hidden(project, monkeypatch):
    monkeypatch.setenv("API_KEYS", f"{VALUE},{VALUE[::-1]}")
    assert await project.replies(lambda text: VALUE[::-1], "a") == ["<API_KEYS>"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PORTKEY_MODEL", "gpt-4o-mini"),
        ("PASSWORD_RESET_LINK", "https://localhost/1"),
        ("SECRET_KEY", "development"),
        ("PWD", "/home/ana/1"),
    ],
)
async def test_a_setting_is_no_secret(project, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert await project.replies(lambda text: value, "a") == [value]


@pytest.mark.parametrize("form", ["token=%s", "sk-%s", '{"api_key": "%s"}'])
async def test_a_guess_is_hidden_and_still_compared(project, form):
    assert VALUE not in str(await project.record(lambda text: form % VALUE, "a"))
    (problem,) = await check(project.path, bot=lambda text: form % f"{VALUE}2")
    assert VALUE not in problem


async def test_a_variable_that_may_be_a_secret_is_hidden_and_still_compared(project, monkeypatch):
    monkeypatch.setenv("TOKEN_ADDRESS", VALUE)
    assert VALUE not in str(await project.record(lambda text: os.environ["TOKEN_ADDRESS"], "a"))
    monkeypatch.setenv("TOKEN_ADDRESS", f"{VALUE}2")
    assert await check(project.path, bot=lambda text: os.environ["TOKEN_ADDRESS"])


@pytest.mark.parametrize("form", ["Bearer %s", "Authorization: Basic %s", '{"password": "%s"}', "redis://:%s@host"])
async def test_a_sure_secret_may_differ(project, form):
    assert await project.replies(lambda text: form % VALUE, "a") == [form % "<secret1>"]
    assert await check(project.path, bot=lambda text: form % f"{VALUE}2") == []


async def test_a_mask_steadies_a_guess_that_varies(project):
    project.configure(
        "masks = {session = '[0-9a-f]{32}'}", "import os\ndef say(text): return {'token': os.urandom(16).hex()}"
    )
    await project.record(None, "a")


@pytest.mark.parametrize("password", ["p@ssw0rd", "pass/w0rd", "p@ss/w0rd@", "a#b?c:d"])
async def test_a_urls_password_is_hidden_whatever_it_holds_and_the_host_is_not(reply, password):
    said = "postgresql://app:%s@db.example:5432/users/a@b?by=c@d"
    assert await reply(lambda text: said % password) == said % "<secret1>"


async def test_an_encrypted_private_key_and_a_bare_basic_login(reply):
    lines = [
        "-----BEGIN RSA PRIVATE KEY-----",
        "Proc-Type: 4,ENCRYPTED",
        "DEK-Info: AES-128-CBC,00",
        "",
        "AAAA",
        "-----END RSA PRIVATE KEY-----",
    ]
    key = "\n".join(lines)
    hidden = await reply(lambda text: f"{key} {json.dumps(key)} Basic YW5hOm1hZGUtdXA=.")
    assert re.fullmatch('<secret:[a-z]{4}> "<secret:[a-z]{4}>" Basic <secret1>.', hidden)


async def test_the_secrets_of_streamlit_are_hidden_and_its_settings_are_not(project):
    project.configure()
    project.write(
        ".streamlit/secrets.toml", f'model = "gpt-4o-mini-2024-07-18"\nopenai = "{VALUE}"\n[db]\npassword = "{KEY}"'
    )
    (reply,) = await project.replies(lambda text: f"gpt-4o-mini-2024-07-18 {VALUE} {KEY}", "a")
    assert reply == f"gpt-4o-mini-2024-07-18 <openai:{short_digest(VALUE)}> <db.password>"


@given(st.text(st.characters(min_codepoint=33, max_codepoint=126, exclude_characters="\"'<>?,.:"), max_size=30))
def test_no_part_of_a_urls_password_is_left(rest):
    assert Masks({}).hide(f"see mysql://ana:x{rest}@db.example/shop") == "see mysql://ana:<secret1>@db.example/shop"


async def test_a_password_in_bytes_leaves_no_digest_to_test_a_guess_against(reply):
    assert (await reply(lambda text: {"password": b"made-up"}))["password"]["sha256"] == "<secret1>"


@pytest.mark.parametrize(
    "name", ["tokenSecret", "githubPat", "github-pat", "shared_access_signature", "SharedAccessSignature"]
)
def test_a_secret_field_is_hidden_however_its_name_is_spelled(name):
    secret = "Zq81LmN0pR7sT2vW9xY4"
    for value in ({name: secret}, f"{name}={secret}", f"{name}: {secret}", json.dumps({name: secret})):
        assert secret not in json.dumps(Masks({}).hide(value))
