"""Short ways to make a model entry, read a body and ask a server."""

import asyncio
import json
from pathlib import Path

from runner.client.endpoints import Served
from runner.client.exchange import Exchange
from runner.client.http import Http
from runner.client.keys import Keys
from runner.client.replies import read_reply
from runner.client.requests import build_request
from runner.protocol.schema.model import Model

NOW = 1_754_667_630
SERVED = Served(["Acme"], ["lab/model", "lab/model-20260101"], "1", "2")
MESSAGES = [{"role": "user", "content": "Hello"}]


def entry(**overrides):
    fields = {"model": "lab/model", "provider": "acme", "max_tokens": 100, "price": {"input": 1, "output": 2}}
    return Model(**fields | overrides)


def read(body, status=200, headers=None, *, failure=None, model=None, served=SERVED):
    text = body if isinstance(body, str) else json.dumps(body)
    return read_reply(Exchange(status, headers or {}, text, failure), model or entry(), served, NOW)


def with_http(work, root=Path(__file__).parent, concurrency=4):
    async def run():
        async with Http(Keys(root), concurrency) as http:
            return await work(http)

    return asyncio.run(run())


def chat(base_url, deadline=10, on_generation=lambda _: None, request=None, **options):
    request = request or build_request(entry(provider="simulated"), MESSAGES)
    return with_http(lambda http: http.chat(base_url, request, deadline, on_generation), **options)
