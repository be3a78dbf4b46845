"""Which key goes to which host. The host alone decides, so a draft cannot send a key elsewhere."""

import os
import re
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from runner.errors import InputError

OPENROUTER_HOST = "openrouter.ai"
OPENROUTER_VARIABLE = "OPENROUTER_API_KEY"
HOST_PREFIX = "RUNNER_API_KEY_"
REDACTED = "[key removed]"

# Only such names map to variables one to one: api_openai.com must not get the key of api.openai.com.
_PLAIN_HOST = re.compile(r"[a-z0-9]+(?:(?:\.|-+)[a-z0-9]+)*")
# Local servers take any word as a key. Removing "EMPTY" or "anything" from replies would falsify them.
_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z]{0,15}")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def key_variable(base_url: str) -> str | None:
    """The name of the variable that holds the key for this address."""
    url = urlsplit(base_url)
    host = url.hostname or ""
    if host == OPENROUTER_HOST and url.port in (None, 443):
        return OPENROUTER_VARIABLE
    if not _PLAIN_HOST.fullmatch(host):
        return None
    return HOST_PREFIX + host.upper().replace("-", "__").replace(".", "_")


class Keys:
    """The keys in the environment and the workspace's `.env`. The environment wins."""

    def __init__(self, workspace_root: Path) -> None:
        found = [
            (name, value.strip())
            for source in (_read_env_file(workspace_root / ".env"), os.environ)
            for name, value in source.items()
            if (name == OPENROUTER_VARIABLE or name.startswith(HOST_PREFIX)) and value and value.strip()
        ]
        self._keys = dict(found)
        secrets = {key for _, key in found if not _PLACEHOLDER.fullmatch(key)}
        secrets |= {key.replace("/", "\\/") for key in secrets}  # as some servers write it in JSON
        self._secrets = sorted(secrets, key=len, reverse=True)

    def __contains__(self, variable: str) -> bool:
        return variable in self._keys

    def require(self, base_url: str) -> None:
        if self.key_for(base_url) is None and key_variable(base_url) == OPENROUTER_VARIABLE:
            raise InputError(
                f"{OPENROUTER_VARIABLE} is not set. Export it, or put it in the workspace's .env file."
            )

    def key_for(self, base_url: str) -> str | None:
        variable, url = key_variable(base_url), urlsplit(base_url)
        key = self._keys.get(variable or "")
        if key is None:
            return None
        if url.scheme != "https" and not is_loopback(url.hostname or ""):
            raise InputError(f"{variable} would travel unencrypted to {base_url}. Use https.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} holds a line break or another character that no key has.")
        return key

    def scrub(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return text


def _read_env_file(path: Path) -> dict[str, str | None]:
    if not path.exists():
        return {}
    from dotenv import dotenv_values

    try:
        return dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f".env cannot be read: {error.strerror}") from None
