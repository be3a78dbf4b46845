"""The transport, on real sockets."""

import asyncio
import gzip
import socket
import ssl
import struct
import threading
from contextlib import contextmanager

import pytest
import trustme

from runner.client.requests import build_request
from runner.limits import REPLY_BYTES
from runner.simulator import Answer, Fault, Simulator, in_turn
from tests.client.helpers import MESSAGES, chat, entry, with_http

REQUEST = build_request(entry(provider="simulated"), MESSAGES)


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@contextmanager
def one_connection(handle):
    """A bare server that gives its first connection to `handle`."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(10)

        def serve():
            with listener.accept()[0] as connection:
                handle(connection)

        thread = threading.Thread(target=serve)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def tls_for(authority, name):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(name).configure_cert(context)
    return context


@pytest.mark.parametrize(
    ("fault", "failure", "has_id"),
    [
        (Fault.drip(), "timeout", True),
        (Fault.hang(after_headers=False), "timeout", False),
        (Fault.drop(), "dropped", True),
        (Fault.drop(after_headers=False), "dropped", False),
    ],
)
def test_a_failure_on_a_reused_connection_is_sent_once(fault, failure, has_id):
    announced = []

    async def twice(http):
        await http.chat(server.base_url, REQUEST, 1, lambda _: None)
        return await http.chat(server.base_url, REQUEST, 1, announced.append)

    with Simulator(in_turn("Fine", fault)) as server:
        exchange = with_http(twice)
    assert (exchange.failure, len(server.requests)) == (failure, 2)
    assert announced == [server.requests[1].generation_id] * has_id


def test_a_refused_connection_never_left():
    with Simulator() as closed:
        pass
    assert chat(closed.base_url).failure == "connect"


def test_a_handshake_that_hangs_never_left():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert chat(f"https://127.0.0.1:{silent.getsockname()[1]}", deadline=1).failure == "connect"


@pytest.mark.parametrize(
    "answer", [None, b"Not HTTP\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"]
)
def test_a_reset_or_broken_answer_may_have_been_billed(answer):
    def handle(connection):
        connection.recv(65536)
        if answer:
            connection.sendall(answer)
        else:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    with one_connection(handle) as url:
        assert chat(url).failure == "dropped"


def test_a_redirect_is_not_followed():
    with (
        Simulator() as target,
        Simulator(Fault(307, {"Location": f"{target.base_url}/chat/completions"})) as server,
    ):
        assert chat(server.base_url).status == 307
    assert not target.requests


@pytest.mark.parametrize(("size", "failure"), [(1000, None), (REPLY_BYTES + 1, "too_large")])
def test_the_size_limit_applies_after_decompression(size, failure):
    with Simulator(Fault(200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * size, 1))) as server:
        exchange = chat(server.base_url)
    assert (exchange.failure, exchange.body) == (failure, "" if failure else " " * size)


def test_corrupt_compression_and_bad_bytes_raise_nothing():
    script = in_turn(
        Fault(200, {"Content-Encoding": "gzip"}, b"not gzip at all"), Fault(200, {"X": "é"}, b"caf\xe9")
    )
    with Simulator(script) as server:
        assert chat(server.base_url).failure == "dropped"
        assert chat(server.base_url).body == "caf\ufffd"


def test_certificates_are_checked_against_the_environments_authorities(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with (
        Simulator(tls=tls_for(authority, "127.0.0.1")) as server,
        Simulator(tls=tls_for(authority, "a.test")) as misnamed,
    ):
        assert chat(server.base_url).failure == "connect"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert chat(server.base_url).status == 200
        assert chat(misnamed.base_url).failure == "connect"
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
        assert "absent.pem" in chat(server.base_url).body
    assert (len(server.requests), len(misnamed.requests)) == (1, 0)


def test_a_proxy_is_asked_for_a_tunnel_and_sees_no_key(monkeypatch):
    seen = []

    def refuse(connection):
        seen.append(connection.recv(65536))
        connection.sendall(b"HTTP/1.1 403 Forbidden\r\n\r\n")

    monkeypatch.setenv("RUNNER_API_KEY_MODEL_INVALID", "sk-0123456789")
    with one_connection(refuse) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        assert chat("https://model.invalid/v1").failure == "connect"
    assert seen[0].startswith(b"CONNECT model.invalid:443 ")
    assert b"sk-0123456789" not in seen[0]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_never_goes_through_a_proxy(monkeypatch, host):
    with Simulator() as proxy, Simulator() as server:
        for name in ("HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.port}")
        assert chat(server.base_url.replace("127.0.0.1", host)).status == 200
    assert (len(server.requests), proxy.lookups) == (1, [])


def test_a_thousand_requests_are_in_flight_at_once_under_a_low_file_limit():
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    everyone = asyncio.Barrier(1000)

    async def respond(_):
        await everyone.wait()
        return Answer("Together")

    async def crowd(http):
        return await asyncio.gather(
            *(http.chat(server.base_url, REQUEST, 30, lambda _: None) for _ in range(1000))
        )

    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        with Simulator(respond) as server:
            exchanges = with_http(crowd, concurrency=1000)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert {exchange.status for exchange in exchanges} == {200}
    assert server.peak_in_flight == 1000
