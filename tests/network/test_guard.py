"""A replay cannot leave the machine. Each test aims at a server of its own."""

import asyncio
import contextlib
import os
import socket
import ssl
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import certifi
import httpx
import httpx2
import pytest
import trustme
from clocks import everywhere

from golden import check

pytestmark = pytest.mark.anyio


def connect(port):
    with socket.socket() as sock:
        sock.connect(("127.0.0.1", port))


def datagram(port):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.sendto(b"x", ("127.0.0.1", port))


def on_a_thread(port):
    def quietly():
        with contextlib.suppress(OSError):
            connect(port)

    thread = threading.Thread(target=quietly)
    thread.start()
    thread.join()


def on_uvloop(port):
    pytest.importorskip("uvloop").run(asyncio.open_connection("127.0.0.1", port))


WAYS = {
    "socket": connect,
    "datagram": datagram,
    "name": lambda port: socket.getaddrinfo("shop.invalid", port, flags=socket.AI_NUMERICHOST),
    "urllib": lambda port: urllib.request.urlopen(f"http://127.0.0.1:{port}"),
    "httpx": lambda port: httpx.get(f"http://127.0.0.1:{port}"),
    "httpx2": lambda port: httpx2.get(f"http://127.0.0.1:{port}"),
    "asyncio": lambda port: asyncio.run(asyncio.open_connection("127.0.0.1", port)),
    "uvloop": on_uvloop,
    "thread": on_a_thread,
    "pool": lambda port: ThreadPoolExecutor().submit(connect, port).result(),
}


@pytest.mark.parametrize("way", WAYS)
async def test_a_connection_is_refused_before_it_is_made_and_fails_though_swallowed(project, dev_server, way):
    def say(text):
        with contextlib.suppress(Exception):
            WAYS[way](dev_server.port)

    assert f":{dev_server.port}" in await project.refused(say, "a")
    assert dev_server.connections == 0


async def test_an_import_is_guarded_too(project, dev_server):
    bot = f"""
        import contextlib, socket
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", {dev_server.port}))
        def say(text): return text
    """
    project.configure(bot=bot)
    assert "the bot tried to reach" in await project.refused(None, "a")
    assert dev_server.connections == 0


async def test_an_allowed_host_is_reached_without_the_proxy(project, dev_server, monkeypatch):
    project.configure('allow_hosts = ["localhost"]')
    monkeypatch.setenv("http_proxy", os.environ["OPENAI_BASE_URL"])
    assert await project.replies(lambda text: httpx.get(dev_server.url).text, "a") == ["real"]
    assert dev_server.connections == 2


async def test_the_test_around_a_play_is_not_guarded(project, dev_server):
    playing, fetched = asyncio.Event(), asyncio.Event()

    async def say(text):
        playing.set()
        await fetched.wait()

    checking = asyncio.create_task(check(project.conversation({"say": "a", "reply": None}), bot=say))
    await playing.wait()
    assert httpx.get(dev_server.url).text == "real"
    fetched.set()
    assert await checking == []


@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_a_client_built_in_a_play_verifies_as_ever_afterwards(project, library, monkeypatch):
    authorities, clients = [trustme.CA(), trustme.CA()], []
    for authority in authorities:  # The same file, so that what the first play trusted must not reach the second.
        bundle = project.write("bundle.pem", Path(certifi.where()).read_bytes() + authority.cert_pem.bytes())
        monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
        await project.replies(lambda text: clients.append(library.Client(trust_env=True)), "a")
        for issuer in authorities:
            with (
                tls_server(issuer) as url,
                contextlib.nullcontext()
                if issuer is authority
                else pytest.raises(library.ConnectError, match="CERTIFICATE_VERIFY_FAILED"),
            ):
                assert clients[-1].get(url).text == "real"


@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_clients_built_in_a_play_keep_their_own_tls_settings(project, library):
    authority, own, clients = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), []
    authority.configure_trust(own)
    await project.replies(lambda text: clients.extend(library.Client(verify=v) for v in (False, own, True)), "a")
    for client in clients[:2]:
        with tls_server(authority) as url:
            assert client.get(url).text == "real"
    with tls_server(authority) as url, pytest.raises(library.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        clients[2].get(url)


@contextlib.contextmanager
def tls_server(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)

    def serve():
        with contextlib.suppress(OSError), context.wrap_socket(listening.accept()[0], server_side=True) as connection:
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\nconnection: close\r\n\r\nreal")

    with socket.create_server(("127.0.0.1", 0)) as listening:
        threading.Thread(target=serve, daemon=True).start()
        yield f"https://127.0.0.1:{listening.getsockname()[1]}"


async def test_a_tls_context_built_in_a_play_loads_its_bundle_at_the_first_handshake(project):
    trusted, stranger = trustme.CA(), trustme.CA()
    bundle = project.write("bundle.pem", Path(certifi.where()).read_bytes() + trusted.cert_pem.bytes())
    contexts = []
    await project.replies(lambda text: contexts.append(ssl.create_default_context(cafile=bundle)), "a")
    assert ssl.SSLContext.cert_store_stats(contexts[0])["x509"] == 0

    def handshake(context, authority):
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("localhost").configure_cert(server)
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        client = context.wrap_bio(down, up, server_hostname="localhost")
        for end in (client, server.wrap_bio(up, down, server_side=True)):
            with contextlib.suppress(ssl.SSLWantReadError):
                end.do_handshake()
        client.do_handshake()

    handshake(contexts[0], trusted)
    for context in contexts:
        with pytest.raises(ssl.SSLCertVerificationError):
            handshake(context, stranger)


@everywhere
async def test_a_blocking_bot_is_guarded_under_every_event_loop(project, dev_server, anyio_backend):
    assert "which a replay does not allow" in await project.refused(lambda text: connect(dev_server.port), "a")
    assert dev_server.connections == 0
