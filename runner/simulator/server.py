"""The simulator's routes and books."""

import asyncio
import hashlib
import secrets
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from inspect import isawaitable
from random import Random
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

import orjson

from runner.client.endpoints import tag_matches
from runner.client.open_files import allow_connections
from runner.simulator import documents
from runner.simulator.script import Answer, Endpoint, Fault, Faults, Respond, Scripted
from runner.simulator.wire import Connection, Request

PREFIX = "/api/v1"
CONNECTIONS = 4096
DEFAULT_ENDPOINTS = tuple(Endpoint(tag) for tag in ("simulated", "openai", "anthropic", "deepinfra"))


@dataclass(slots=True)
class Received:
    """One chat request, as the server saw it."""

    body: dict[str, Any]
    raw: bytes
    headers: dict[str, str]
    time: float
    """When it arrived, by `time.monotonic`."""
    reply: Answer | Fault | None = None
    generation_id: str | None = None
    billed: int = 0
    """Nano-dollars."""

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return str(self.body["messages"][-1].get("content") or "")


class Simulator:
    """A real HTTP server, on a thread, that speaks OpenRouter's protocol and keeps its own books.

        script = in_turn(Fault.rate_limited(retry_after=1), Answer('{"answer": 4}', cost="0.03"))
        with Simulator(script) as server:
            entry = server.entry(max_tokens=64)  # for a draft's `models`
            ...
        assert len(server.requests) == 2 and server.billed == 30_000_000

    `respond` is a text, an `Answer`, a `Fault`, or a function, maybe async, from a request's JSON to one.
    `faults` strike by seed, request and how often it has been seen, whatever the order of arrival.
    `endpoints` is the listing of any model, or a listing for each model. A request whose pin or price
    ceiling fits none gets a 404, and one with no pin is answered as a plain OpenAI server would.
    `/generation` is a 404 for the first `generation_lag` look-ups of an id. A given `key` is required.
    All of these can be reassigned while the server runs. An error in `respond` is raised on leaving.
    """

    def __init__(
        self,
        respond: Respond | Scripted = '{"answer": 1}',
        faults: Faults | None = None,
        seed: int = 1,
        *,
        endpoints: Sequence[Endpoint] | Mapping[str, Sequence[Endpoint]] = DEFAULT_ENDPOINTS,
        generation_lag: int = 0,
        key: str | None = None,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
        keep_requests: bool = True,
    ) -> None:
        self.respond, self.faults, self.seed = respond, faults, seed
        self.endpoints, self.generation_lag, self.key = endpoints, generation_lag, key
        self.port = port
        self.requests: list[Received] = []
        self.lookups: list[Request] = []
        """Every request that was not a chat request."""
        self.billed = 0
        """Nano-dollars, those of clients that had gone included."""
        self.in_flight = self.peak_in_flight = 0
        self._tls, self._keep_requests = tls, keep_requests
        self._bills: dict[str, documents.Bill] = {}
        self._times_seen: Counter[bytes | str] = Counter()
        self._errors: list[Exception] = []

    @property
    def base_url(self) -> str:
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}{PREFIX}"

    def entry(self, model: str = "simulated/model", **overrides: Any) -> dict[str, Any]:
        """A model entry that is served here, at the listed price."""
        endpoint = self._listing(model)[0]
        price = {"input": float(endpoint.input), "output": float(endpoint.output)}
        pin = {} if overrides.get("api") == "openai" else {"provider": endpoint.tag}
        return {
            "base_url": self.base_url,
            "model": model,
            **pin,
            "max_tokens": 256,
            "price": price,
        } | overrides

    def __enter__(self) -> Self:
        allow_connections(2 * CONNECTIONS)  # a client in this process holds the other ends
        listener = socket.create_server(("127.0.0.1", self.port), backlog=CONNECTIONS)
        self.port = listener.getsockname()[1]
        self._stop: Future[None] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(listener)), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set_result(None)
        self._thread.join()
        if self._errors:
            raise self._errors[0]

    async def _serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._converse, sock=listener, backlog=CONNECTIONS, ssl=self._tls)
        await asyncio.wrap_future(self._stop)
        server.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = Connection(reader, writer)
        try:
            while request := await connection.receive():
                if (request.method, request.target) == ("POST", f"{PREFIX}/chat/completions"):
                    await self._chat(connection, request)
                else:
                    self.lookups.append(request)
                    connection.send(*self._look_up(request))
        except Exception as error:
            self._errors.append(error)
        finally:
            connection.close()

    async def _chat(self, connection: Connection, request: Request) -> None:
        try:
            body = orjson.loads(request.body)
            endpoint = self._route(body)
        except ValueError, TypeError, KeyError:
            connection.send(400, documents.error(400, "Not a chat request"))
            return
        received = Received(body, request.body, request.headers, time.monotonic())
        if self._keep_requests:
            self.requests.append(received)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        try:
            if not self._authorised(request):
                received.reply = Fault(401, message="No auth credentials found")
            elif endpoint is None:
                received.reply = Fault(404, message=f"No endpoints found for {body['model']}.")
            else:
                received.reply = await self._scripted(received)
            if isinstance(received.reply, Fault):
                await self._fail(connection, received, endpoint or Endpoint(), received.reply)
            else:
                await self._answer(connection, received, endpoint or Endpoint(), received.reply)
        finally:
            self.in_flight -= 1

    async def _scripted(self, received: Received) -> Answer | Fault:
        if self.faults:
            # The address is no part of the body, so a seed strikes the same requests on any port.
            digest = hashlib.sha256(received.raw).digest()
            self._times_seen[digest] += 1
            if fault := self.faults.draw(Random(b"%d %d %b" % (self.seed, self._times_seen[digest], digest))):
                return fault
        reply = self.respond(received.body) if callable(self.respond) else self.respond
        if isawaitable(reply):
            reply = await reply
        if not isinstance(reply, str | Answer | Fault):
            raise TypeError(f"`respond` must give a reply's text, an Answer or a Fault, not {reply!r:.60}")
        return Answer(reply) if isinstance(reply, str) else reply

    async def _answer(
        self, connection: Connection, received: Received, endpoint: Endpoint, answer: Answer
    ) -> None:
        bill = self._bill(received, endpoint, answer)
        headers = {"X-Generation-Id": bill.id} | answer.headers
        if answer.delay:
            connection.begin(headers)
            await connection.pad(answer.delay)
        connection.send(200, documents.completion(answer, bill, routed="provider" in received.body), headers)

    async def _fail(
        self, connection: Connection, received: Received, endpoint: Endpoint, fault: Fault
    ) -> None:
        await asyncio.sleep(fault.delay)
        headers = fault.headers
        if fault.bills or fault.kind != "status":
            bill = self._bill(received, endpoint, fault.bills or Answer(cost=0, completion_tokens=0))
            headers = {"X-Generation-Id": bill.id} | headers
        if fault.kind in ("status", "inside_200"):
            body = (
                documents.error(fault.status, fault.message, fault.metadata)
                if fault.body is None
                else fault.body
            )
            connection.send(fault.status if fault.kind == "status" else 200, body, headers)
            return
        if fault.after_headers:
            connection.begin(headers)
        if fault.kind != "drop":
            await connection.outwait_client(padded=fault.kind == "drip")
        connection.close()

    def _bill(self, received: Received, endpoint: Endpoint, answer: Answer) -> documents.Bill:
        bill = documents.bill(f"gen-simulated-{secrets.token_hex(8)}", received.body, endpoint, answer)
        self._bills[bill.id] = bill
        self.billed += bill.nano
        received.generation_id, received.billed = bill.id, bill.nano
        return bill

    def _authorised(self, request: Request) -> bool:
        return self.key is None or request.headers.get("authorization") == f"Bearer {self.key}"

    def _listing(self, model: str) -> Sequence[Endpoint]:
        return self.endpoints.get(model, ()) if isinstance(self.endpoints, Mapping) else self.endpoints

    def _route(self, body: dict[str, Any]) -> Endpoint | None:
        listing, pin = self._listing(body["model"]), body.get("provider", {})
        ceiling = pin.get("max_price", {"prompt": "inf", "completion": "inf"})
        for endpoint in listing:
            if (
                any(tag_matches(tag, endpoint.tag) for tag in pin.get("only", [endpoint.tag]))
                and float(endpoint.input) <= float(ceiling["prompt"])
                and float(endpoint.output) <= float(ceiling["completion"])
            ):
                return endpoint
        return None

    def _look_up(self, request: Request) -> tuple[int, dict[str, Any]]:
        url = urlsplit(request.target)
        path = unquote(url.path).removeprefix(PREFIX)
        if path.startswith("/models/") and path.endswith("/endpoints"):
            model = path.removeprefix("/models/").removesuffix("/endpoints")
            if isinstance(self.endpoints, Mapping) and model not in self.endpoints:
                return 404, documents.error(404, f"{model} is not a valid model ID")
            endpoints = [documents.listed(model, endpoint) for endpoint in self._listing(model)]
            return 200, {"data": {"id": model, "endpoints": endpoints}}
        if not self._authorised(request):
            return 401, documents.error(401, "No auth credentials found")
        if path == "/generation":
            wanted = parse_qs(url.query).get("id", [""])[0]
            self._times_seen[wanted] += 1
            if wanted in self._bills and self._times_seen[wanted] > self.generation_lag:
                return 200, {"data": documents.generation(self._bills[wanted])}
            return 404, documents.error(404, f"Generation {wanted} not found")
        if path == "/key":
            own_key = sum(bill.nano for bill in self._bills.values() if bill.byok)
            usage = {"usage": (self.billed - own_key) / 10**9, "byok_usage": own_key / 10**9}
            return 200, {"data": {"label": "simulated", "limit": None, **usage}}
        return 404, documents.error(404, "Not found")
