"""A replay needs no credentials for AWS or Google Cloud, and leaves the user's alone. All of those here are made up."""

import os
import sys

import pytest
from provider import NO_CLOUD

boto3, genai = map(pytest.importorskip, ("boto3", "google.genai"))
pytestmark = [pytest.mark.anyio, pytest.mark.filterwarnings("ignore")]

SPY = """
import os, re, sys
def spy(event, args):
    if event in ("open", "subprocess.Popen") and re.search("made-up-home/(.aws|.config|login)|gcloud", str(args[:2])):
        print("TOUCHED", args[0], file=sys.__stderr__)
sys.addaudithook(spy)
URL = os.environ["ANTHROPIC_BASE_URL"]
"""
CONVERSE = '.client("bedrock-runtime", endpoint_url=URL).converse(modelId="m", messages=[{"role": "user", "content": [{"text": text}]}])["output"]["message"]["content"][0]["text"]'
CLAUDE = '.messages.create(model="m", max_tokens=9, messages=[{"role": "user", "content": text}]).content[0].text'
GEMINI = '(client := genai.Client(vertexai=True, project="p", location="global", http_options={"base_url": URL}))'
CALLS = [
    f"boto3{CONVERSE}",
    f'boto3.Session(profile_name="work"){CONVERSE}',
    f'boto3.Session(profile_name="only-on-a-laptop"){CONVERSE}',
    f'anthropic.AnthropicBedrock(aws_profile="sso", base_url=URL){CLAUDE}',
    f"anthropic.AnthropicVertex(base_url=URL){CLAUDE}",
    f'{GEMINI}.models.generate_content(model="m", contents=text).text',
    f'(await {GEMINI}.aio.models.generate_content(model="m", contents=text)).text',
    f'{GEMINI}.interactions.create(model="m", input=text).output_text',
]


@pytest.fixture(autouse=True)
def _no_cloud(monkeypatch):
    for name, value in NO_CLOUD.items():
        monkeypatch.setenv(name, value)


def test_a_replay_reads_and_runs_none_of_the_users_credentials(project, listener, monkeypatch):
    home = project.root / "made-up-home"
    config = f"[default]\n[profile work]\ncredential_process = {sys.executable} {home}/login.py\n[profile sso]\nsso_session = gone\n"
    project.write("made-up-home/.aws/config", config)
    project.write("made-up-home/.aws/credentials", "[default]\naws_access_key_id = a\naws_secret_access_key = b\n")
    login = project.write("made-up-home/.config/gcloud/application_default_credentials.json", "{}")
    calls = "".join(f"        {call},\n" for call in CALLS)
    project.configure(
        bot=f"{SPY}import anthropic, boto3\nfrom google import genai\nasync def say(text):\n    return [\n{calls}    ]"
    )
    project.conversation({"say": "a", "script": ["b"] * len(CALLS)})
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "CLOUDSDK_CONFIG"):
        monkeypatch.delenv(name)
    env = {"HOME": str(home), "AWS_PROFILE": "work", "GOOGLE_APPLICATION_CREDENTIALS": str(login)}
    result = project.golden("check", "--update", **env, AWS_CONTAINER_CREDENTIALS_FULL_URI=listener.url)
    assert (result.returncode, "TOUCHED" in result.output, listener.connections) == (0, False, 0), result.output
    assert project.read()["turns"][0]["reply"] == ["b"] * len(CALLS)


async def test_the_variables_of_a_replay(project, monkeypatch):
    def say(text):
        names = ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK")
        keys = ("AWS_ACCESS_KEY_ID", "GROQ_API_KEY", "MISTRAL_API_KEY", "AWS_BEARER_TOKEN_BEDROCK")
        return [*map(os.getenv, names), sum("dummy" in os.getenv(key, "") for key in keys)]

    for name in ("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_BEARER_TOKEN_BEDROCK", *NO_CLOUD):
        monkeypatch.delenv(name, raising=False)
    assert await project.replies(say, "a") == [["us-east-1", "us-east-1", "true", "true", 3]]
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "made-up-real-key")
    assert await project.replies(say, "a") == [[None, "eu-west-1", "true", "true", 4]]


async def test_credentials_from_before_the_play_are_not_renewed_and_a_session_keeps_no_dummy(project, monkeypatch):
    from botocore.credentials import DeferredRefreshableCredentials

    monkeypatch.setenv(
        "AWS_SHARED_CREDENTIALS_FILE",
        str(project.write("keys", "[default]\naws_access_key_id = mine\naws_secret_access_key = b")),
    )
    monkeypatch.delenv("AWS_ACCESS_KEY_ID", raising=False)
    session, renewing = boto3.Session(), DeferredRefreshableCredentials(lambda: pytest.fail("renewed"), "sso")

    def say(text):
        given = boto3.Session("given", "secret").get_credentials()
        return [each.get_frozen_credentials().access_key[:12] for each in (session.get_credentials(), renewing, given)]

    assert await project.replies(say, "a") == [["golden-dummy", "golden-dummy", "given"]]
    assert session.get_credentials().access_key == "mine"


async def test_a_file_that_env_names_is_read(project):
    project.write("keys", "[local]\naws_access_key_id = minio\naws_secret_access_key = b")
    project.configure('env = {AWS_SHARED_CREDENTIALS_FILE = "keys"}')
    assert await project.replies(
        lambda text: boto3.Session(profile_name="local").get_credentials().access_key, "a"
    ) == ["minio"]


@pytest.mark.parametrize(
    ("setting", "token"), [("", None), (', AWS_SESSION_TOKEN = "for-tests"', "for-tests")], ids=["without", "with"]
)
async def test_keys_in_env_are_used_with_their_session_token_and_never_the_users(project, monkeypatch, setting, token):
    monkeypatch.setenv("AWS_SESSION_TOKEN", "made-up-real-token")
    project.configure(f'env = {{AWS_ACCESS_KEY_ID = "minio", AWS_SECRET_ACCESS_KEY = "b"{setting}}}')

    def say(text):
        keys = boto3.Session().get_credentials()
        return [keys.access_key, keys.token == token]

    assert await project.replies(say, "a") == [["minio", True]]


async def test_googles_default_imported_by_name_a_service_account_and_a_stub_for_the_token(project):
    from google.auth import default
    from google.auth.transport.requests import Request
    from google.oauth2 import service_account

    def say(text):
        found = [default()[0], service_account.Credentials(None, "a@example.com", "https://example.com/token")]
        for credentials in found[: int(text)]:
            credentials.refresh(Request())
        return [each.token[:6] for each in found if each.valid]

    assert await project.replies(say, "2") == [["golden", "golden"]]
    stubs = {"POST https://oauth2.googleapis.com/token": {"returns": {"access_token": "mine", "expires_in": 3600}}}
    assert await project.replies(say, "1", stubs=stubs) == [["mine"]]
