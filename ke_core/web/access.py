"""Who may ask the server, and the errors that the others get."""

import ipaddress
import secrets
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from limits import parse_many
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.datastructures import Headers

from ke_core.base.errors import InputError

KEY_VARIABLE = "KE_API_KEY"
OF_CONTAINERS = ("host.docker.internal", "host.containers.internal")
"""This machine, as a container on it sees it. Nobody can register such a name."""
RATES = {
    "questions": parse_many("5/second; 30/minute"),
    "marks": parse_many("30/minute"),
    "messages": parse_many("5/hour"),
}
"""For each visitor of a public server."""


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    key: str | None = None
    is_public: bool = False
    origins: tuple[str, ...] = ()
    """Other sites that may call the API, and show the chat page."""

    def check_host(self, host: str) -> None:
        if not (is_loopback(host) or self.key or self.is_public):
            raise InputError(
                f"--host {host} is open to other machines. Set {KEY_VARIABLE}, or add --public if anyone may ask."
            )

    def check_sender(self, headers: Headers) -> None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # A site can point its own name at loopback, and so pass for the same origin.
        is_this_machine = is_loopback(_hostname(host)) or _hostname(host) in OF_CONTAINERS
        if not (self.key or self.is_public or is_this_machine):
            raise ApiError(403, "host_not_allowed", f"Only this machine may ask. See --public and {KEY_VARIABLE}.")
        # Behind a proxy that rewrites Host, only the browser knows that the page is our own.
        is_ours = not origin or origin.partition("://")[2] == host or headers.get("sec-fetch-site") == "same-origin"
        if not (is_ours or origin in self.origins or self.is_public):
            raise ApiError(403, "origin_not_allowed", "This site is not listed. See --allow-origin.")

    def has_key(self, headers: Headers) -> bool:
        given = headers.get("authorization", "").removeprefix("Bearer ")
        return bool(self.key) and secrets.compare_digest(given.encode("latin-1"), str(self.key).encode())

    def check_key(self, headers: Headers) -> None:
        if self.key and not self.has_key(headers):
            raise ApiError(401, "invalid_api_key", "The API key is missing or wrong.")


class RateLimit:
    """Addresses are counted in memory, and forgotten within the hour."""

    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def check(self, address: str, what: str) -> None:
        """Loopback is the owner's own, or a proxy that does not say whom it passes on."""
        if is_loopback(address):
            return
        with suppress(ValueError):  # One visitor has a whole network of IPv6 addresses.
            own = ipaddress.IPv6Address(address)
            address = str(own.ipv4_mapped or ipaddress.IPv6Network((own, 64), strict=False))
        if not all(self._limiter.hit(rate, what, address) for rate in RATES[what]):
            raise ApiError(429, "rate_limit_exceeded", "That is too fast for me. Please wait a little, and try again.")


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
