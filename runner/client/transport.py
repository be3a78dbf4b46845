"""The connection pool under httpx. Its own pool slows as connections grow, so this one is pyqwest's."""

import os
from pathlib import Path

import httpx
import pyqwest
from pyqwest.httpx import AsyncPyqwestTransport

from runner.client.keys import is_loopback

# Servers often close idle connections after 5 s. A request sent on one as it closes has an unknown cost.
IDLE_SECONDS = 4


class Transport(AsyncPyqwestTransport):
    """Connections to one server. It neither retries nor follows a redirect."""

    def __init__(self, url: httpx.URL, connections: int, connect_seconds: float) -> None:
        secure = url.scheme == "https"
        authorities = os.environ.get("SSL_CERT_FILE") if secure else None
        # Any rule replaces the environment's proxies, and one for the other scheme never applies.
        no_proxy = pyqwest.Proxy("http://127.0.0.1", scheme="http" if secure else "https")
        self._pool = pyqwest.HTTPTransport(
            tls_ca_cert=Path(authorities).read_bytes() if authorities else None,
            tls_include_system_certs=secure,
            proxy=no_proxy if is_loopback(url.host) else None,
            # Under HTTP/2, one lost connection would take every paid request in flight with it.
            http_version=pyqwest.HTTPVersion.HTTP1,
            connect_timeout=connect_seconds,
            pool_idle_timeout=IDLE_SECONDS,
            pool_max_idle_per_host=connections,
            use_system_dns=True,
            follow_redirects=False,
            enable_otel=False,
        )
        super().__init__(self._pool)

    async def aclose(self) -> None:
        await self._pool.aclose()
