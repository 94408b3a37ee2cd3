"""Who may ask the server, and the errors that the others get."""

import ipaddress
import secrets
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from ke_core.base.errors import InputError

KEY_VARIABLE = "KE_API_KEY"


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
        if not (self.key or self.is_public or is_loopback(_hostname(host))):
            raise ApiError(403, "host_not_allowed", f"Only this machine may ask. See --public and {KEY_VARIABLE}.")
        if origin and origin not in self.origins and origin.partition("://")[2] != host:
            raise ApiError(403, "origin_not_allowed", "This site is not listed. See --allow-origin.")

    def check_key(self, headers: Headers) -> None:
        given = headers.get("authorization", "").removeprefix("Bearer ")
        if self.key and not secrets.compare_digest(given.encode("latin-1"), self.key.encode()):
            raise ApiError(401, "invalid_api_key", "The API key is missing or wrong.")


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
