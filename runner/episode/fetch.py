"""The `fetch` tool. The runner makes the request, so a sandbox never has a network."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from functools import cached_property
from ipaddress import IPv6Address, ip_address, ip_network
from time import monotonic

import httpx
from aiolimiter import AsyncLimiter

from runner.episode.files import page
from runner.episode.sandboxes import Result
from runner.protocol.schema.episode import split_host
from runner.version import __version__

_REDIRECTS = 5
_BODY_BYTES = 10_000_000
_NAT64 = ip_network("64:ff9b::/96")


class _Refused(Exception):
    pass


def allows(allowlist: Sequence[str], url: httpx.URL) -> bool:
    host, port = url.raw_host.decode(), url.port or {"http": 80, "https": 443}.get(url.scheme)
    return url.scheme in ("http", "https") and any(
        listed_port in (None, port) and (host.endswith(name[1:]) if name.startswith("*.") else host == name)
        for name, listed_port in map(split_host, allowlist)
    )


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        translated = ip_address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not address.is_multicast


async def _addresses(host: str) -> list[str]:
    try:
        return [str(ip_address(host))]  # listed as an address, so it is meant
    except ValueError:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    if not all(map(is_public, addresses)):
        raise _Refused(f"{host} resolves to a private address")
    return addresses


class Fetcher:
    """One for all episodes, so that a swarm of agents is one polite client."""

    def __init__(self, requests_per_minute: int) -> None:
        self._bucket = AsyncLimiter(1, 60 / requests_per_minute)

    @cached_property
    def _certificates(self) -> ssl.SSLContext:
        return httpx.create_ssl_context()

    async def fetch(
        self, allowlist: Sequence[str], url: str, offset: int, size: int, seconds: float
    ) -> Result:
        """The wait for the bucket is other episodes' doing, so it is no part of `seconds`."""
        hops: list[Result] = []
        spent = 0.0
        try:
            for _ in range(_REDIRECTS + 1):
                hops.append({"url": url[:2000]})
                target = httpx.URL(url)
                if not allows(allowlist, target) or target.userinfo or (target.port or 0) > 65535:
                    raise _Refused(f"that address is not allowed. The hosts are: {', '.join(allowlist)}")
                await self._bucket.acquire()
                began = monotonic()
                try:
                    async with asyncio.timeout(seconds - spent):
                        response, body = await self._get(target, min(offset + size + 1, _BODY_BYTES))
                finally:
                    spent += monotonic() - began
                hops[-1]["status"] = response.status_code
                if not response.has_redirect_location:
                    output = f"HTTP {response.status_code}\n{page(body[offset:], offset, size, None)}"
                    return {"output": output, "urls": hops, "seconds": round(spent, 4)}
                url = str(target.join(response.headers["location"]))
            raise _Refused(f"there were more than {_REDIRECTS} redirects")
        except (_Refused, OSError, ValueError, httpx.HTTPError, httpx.InvalidURL) as error:
            cause = (
                "it took too long" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
            )
            hops[-1]["error"] = cause[:500]
            return {
                "output": f"Error: {cause:.500}.",
                "error": True,
                "urls": hops,
                "seconds": round(spent, 4),
            }

    async def _get(self, url: httpx.URL, most: int) -> tuple[httpx.Response, bytes]:
        """Connects to an address that was checked, so that a second look-up cannot give another."""
        host = url.raw_host.decode()
        headers = {
            "Host": url.netloc.decode(),
            "User-Agent": f"runner/{__version__}",
            "Accept-Encoding": "identity",
        }
        failure: Exception = _Refused(f"{host} has no address")
        async with httpx.AsyncHTTPTransport(verify=self._certificates) as transport:
            for address in await _addresses(host):
                pinned = url.copy_with(host=address)
                request = httpx.Request("GET", pinned, headers=headers, extensions={"sni_hostname": host})
                try:
                    response = await transport.handle_async_request(request)
                except httpx.ConnectError as error:
                    failure = error
                    continue
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) >= most:
                        break
                await response.aclose()
                return response, bytes(body[:most])
        raise failure
