"""A stand-in for OpenRouter that costs far less than any client, and counts what it serves.

It searches the bytes of a request, unparsed. `PUT /behaviour` starts a count, and `GET /counts` reads it.
"""

import asyncio
import re
import ssl
import sys
import time
import zlib
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import orjson

from benchmarks.workloads import JUDGE, MODEL, Behaviour, prose

CONTENT_LENGTH = re.compile(rb"(?i)\r\ncontent-length: *(\d+)")
PROBLEM = re.compile(rb"Problem (\d+)\.")
PROVIDER = "Bench"
PRICE = 1e-6  # USD a token, in and out
COMPLETION_TOKENS = 100


@dataclass
class Counts:
    served: int = 0
    refused: int = 0
    problems: int = 0  # distinct
    right: int = 0
    first_request: float | None = None  # on the monotonic clock, which processes share


def response(status: int, document: Any, headers: str = "") -> bytes:
    body = orjson.dumps(document)
    head = (
        f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n{headers}\r\n"
    )
    return head.encode() + body


def error(status: int) -> bytes:
    return response(status, {"error": {"code": status, "message": HTTPStatus(status).phrase}})


def listing(model: str) -> dict[str, Any]:
    endpoint = {
        "name": f"{PROVIDER} | {model}",
        "provider_name": PROVIDER,
        "tag": PROVIDER.lower(),
        "quantization": None,
        "context_length": 10_000_000,
        "max_completion_tokens": None,
        "max_prompt_tokens": None,
        "supported_parameters": ["max_tokens", "temperature", "tools", "tool_choice"],
        "pricing": {"prompt": f"{PRICE:f}", "completion": f"{PRICE:f}"},
        "status": 0,
    }
    return {"data": {"id": model, "endpoints": [endpoint]}}


class Provider:
    def __init__(self) -> None:
        self.generations = 0
        self.billed_tokens = 0
        self.behave(Behaviour())

    def behave(self, behaviour: Behaviour) -> None:
        self.behaviour = behaviour
        self.delays = behaviour.delays()
        self.counts = Counts()
        self.problems: set[int] = set()
        self.allowance = 0.0
        self.refilled = 0.0

    def answer(self, path: str, body: bytes) -> tuple[bytes, float]:
        """The response, and the seconds to wait before sending it."""
        if path.endswith("/chat/completions"):
            if self.counts.first_request is None:
                self.counts.first_request = time.monotonic()
            if self.over_limit():
                self.counts.refused += 1
                return error(429), 0
            return self.complete(body), next(self.delays)
        if path.endswith("/endpoints"):
            return response(200, listing(path.partition("/models/")[2].removesuffix("/endpoints"))), 0
        if path.endswith("/key"):
            return response(200, {"data": {"usage": self.cost(self.billed_tokens), "byok_usage": 0}}), 0
        if path == "/behaviour":
            self.behave(Behaviour(**orjson.loads(body)))
            return response(200, {}), 0
        if path == "/counts":
            self.counts.problems = len(self.problems)
            return response(200, self.counts), 0
        return error(404), 0

    def over_limit(self) -> bool:
        """A token bucket that holds one second's worth."""
        if (limit := self.behaviour.limit) is None:
            return False
        now = time.monotonic()
        self.allowance = min(limit, self.allowance + (now - self.refilled) * limit)
        self.refilled = now
        if self.allowance < 1:
            return True
        self.allowance -= 1
        return False

    @staticmethod
    def cost(tokens: int) -> float:
        return round(tokens * PRICE, 6)

    def complete(self, request: bytes) -> bytes:
        self.generations += 1
        generation = f"gen-{self.generations}"
        model = JUDGE if JUDGE.encode() in request else MODEL
        message = self.message(request, model)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        prompt_tokens = len(request) // 4
        tokens = prompt_tokens + COMPLETION_TOKENS
        self.billed_tokens += tokens
        completion = {
            "id": generation,
            "object": "chat.completion",
            "created": 0,
            "model": model,
            "provider": PROVIDER,
            "choices": [
                {"index": 0, "finish_reason": finish, "native_finish_reason": finish, "message": message}
            ],
            "usage": {
                "prompt_tokens": prompt_tokens,
                "completion_tokens": COMPLETION_TOKENS,
                "total_tokens": tokens,
                "cost": self.cost(tokens),
                "is_byok": False,
            },
        }
        return response(200, completion, f"X-Generation-Id: {generation}\r\n")

    def message(self, request: bytes, model: str) -> dict[str, Any]:
        if not (problem := PROBLEM.search(request)):  # Curator's probe for rate limits, which is not work
            return {"role": "assistant", "content": ""}
        number = int(problem[1])
        self.problems.add(number)
        self.counts.served += 1
        text = prose(self.behaviour.reply_bytes, seed=self.generations)
        if model == JUDGE:
            action = '{"correct": true}'
        elif self.behaviour.turns == 1:
            right = zlib.crc32(request) % 4 > 0
            self.counts.right += right
            action = f'{{"answer": {number + right}}}'
        elif (turn := request.count(b'"tool_call_id"') + 1) < self.behaviour.turns:
            command = orjson.dumps({"command": f"echo {number + 1} > answer.txt; ls -l"}).decode()
            function = {"name": "shell", "arguments": command}
            call = {"id": f"call-{turn}", "type": "function", "function": function}
            return {"role": "assistant", "content": text, "tool_calls": [call]}
        else:
            self.counts.right += 1
            action = '{"status": "done"}'
        return {"role": "assistant", "content": f"{text}\n{action}"}


class Connection(asyncio.Protocol):
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.received = bytearray()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        received = self.received
        received += data
        while (head := received.find(b"\r\n\r\n")) >= 0:
            length = CONTENT_LENGTH.search(received, 0, head)
            end = head + 4 + (int(length[1]) if length else 0)
            if len(received) < end:
                return
            path = received[:head].split(b" ", 2)[1].decode()
            reply, delay = self.provider.answer(path, bytes(received[head + 4 : end]))
            del received[:end]
            if delay:
                asyncio.get_running_loop().call_later(delay, self.send, reply)
            else:
                self.send(reply)

    def send(self, reply: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(reply)


async def serve(authority_file: str) -> None:
    """Print a plain port and a TLS port, then serve until standard input closes."""
    import trustme

    authority = trustme.CA()
    authority.cert_pem.write_to_path(authority_file)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    provider = Provider()
    loop = asyncio.get_running_loop()
    servers = [
        await loop.create_server(lambda: Connection(provider), "127.0.0.1", 0, ssl=context, backlog=4_096)
        for context in (None, tls)
    ]
    print(*(server.sockets[0].getsockname()[1] for server in servers), flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve(sys.argv[1]))
