"""The floor: the same requests on the same transport, with nothing checked, scored or kept."""

import asyncio
import gc
import sys
from pathlib import Path

import httpx
import orjson
import pyqwest
import uvloop
from pyqwest.httpx import AsyncPyqwestTransport


async def main(items: str, url: str, model: str, concurrency: str) -> None:
    transport, chat = AsyncPyqwestTransport(pyqwest.HTTPTransport()), httpx.URL(f"{url}/chat/completions")
    lines = iter(Path(items).read_bytes().splitlines())

    async def work() -> None:
        for line in lines:
            messages = [{"role": "user", "content": orjson.loads(line)["question"]}]
            body = httpx.ByteStream(orjson.dumps({"model": model, "messages": messages}))
            response = await transport.handle_async_request(httpx.Request("POST", chat, stream=body))
            await response.aread()

    await asyncio.gather(*(work() for _ in range(int(concurrency))))


if __name__ == "__main__":
    gc.set_threshold(300_000)
    uvloop.run(main(*sys.argv[1:]))
