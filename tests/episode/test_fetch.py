import asyncio
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import httpx
import pytest

from runner.episode.fetch import Fetcher, allows, is_public
from runner.simulator import Answer, tool_call
from tests.episode import agents
from tests.episode.agents import EPISODE, GAVE_UP, Agent
from tests.support import needs


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visits.append((self.path, time.monotonic()))
        if self.path == "/slow":
            self.server.closing.wait(60)
            return
        target = self.path if self.path == "/loop" else unquote(self.path.partition("/to/")[2])
        self.send_response(302 if target else 200)
        self.send_header("Location", target)
        self.end_headers()
        self.wfile.write(b"0123456789")

    def log_message(self, *_):
        pass


def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as site:
        site.visits, site.closing, site.host = [], threading.Event(), f"127.0.0.1:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.closing.set()
        site.shutdown()


site, other = pytest.fixture(serve, name="site"), pytest.fixture(serve, name="other")


def fetch(allowed, url, offset=0, size=100, seconds=60):
    async def get():
        return await Fetcher(60_000).fetch([allowed], url, offset, size, seconds)

    return asyncio.run(get())


@pytest.mark.parametrize(
    ("entry", "url", "allowed"),
    [
        ("a.example", "https://A.example/x", True),
        ("a.example", "https://b.a.example", False),
        ("a.example", "https://a.example.b.example", False),
        ("a.example", "https://a.example@b.example", False),
        ("a.example", "ftp://a.example", False),
        ("*.a.example", "https://b.a.example", True),
        ("*.a.example", "https://ba.example", False),
        ("a.example:443", "https://a.example", True),
        ("a.example:443", "http://a.example", False),
    ],
)
def test_what_an_entry_allows(entry, url, allowed):
    assert allows([entry], httpx.URL(url)) == allowed


def test_a_private_address_is_private_however_it_is_written():
    private = ["127.0.0.1", "10.0.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fd00::1"]
    assert not any(map(is_public, [*private, "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"]))
    assert is_public("1.2.3.4")


def test_a_long_page_is_read_in_parts(site):
    output = fetch(site.host, f"http://{site.host}/", offset=2, size=4)["output"]
    assert output == "HTTP 200\n2345\n[Cut short. Read on with offset 6.]"


def test_a_host_that_is_not_listed_is_never_reached_even_by_a_redirect(site, other):
    for url in (f"http://{other.host}/", f"http://{site.host}/to/http://{other.host}/"):
        result = fetch(site.host, url)
        assert result["error"] and "not allowed" in result["urls"][-1]["error"]
    assert (len(site.visits), other.visits) == (1, [])


def test_a_listed_name_that_resolves_to_a_private_address_is_refused(site):
    result = fetch("localhost", f"http://localhost:{site.server_port}/")
    assert result["output"] == "Error: localhost resolves to a private address." and not site.visits


def test_redirects_and_waiting_have_an_end(site):
    assert "more than 5 redirects" in fetch(site.host, f"http://{site.host}/loop")["output"]
    assert "took too long" in fetch(site.host, f"http://{site.host}/slow", seconds=0.2)["output"]


@pytest.mark.parametrize("url", ["", "no scheme", "http://", "http://[", "http://{}:x/", "http://a:b@{}/"])
def test_a_bad_url_is_an_error_for_the_agent(site, url):
    assert fetch(site.host, url.format(site.host))["error"] and not site.visits


@needs("bwrap")
def test_episodes_share_one_bucket_and_every_url_is_journalled(lab, server, site):
    url = f"http://{site.host}/to/%2Fpage"
    reader = Agent([Answer(None, [tool_call("fetch", url=url)]), GAVE_UP], "gave_up", "checked", hears="789")
    network = {"tools": ["fetch"], "network": {"allow": [site.host], "requests_per_minute": 240}}
    agents.draft(lab, server, dict.fromkeys("abcd", reader), EPISODE | network).run(concurrency=4)
    for score in agents.scores(lab).values():
        agents.check(reader, score)
        hops = [{"url": url, "status": 302}, {"url": f"http://{site.host}/page", "status": 200}]
        assert score["calls"][0]["urls"] == hops
    # Seven waits of a quarter second, where a bucket for each episode would have one.
    times = [at for _, at in site.visits]
    assert len(times) == 8 and times[-1] - times[0] > 1
    assert lab.verify().problems == []
