"""A guard around the owner's pages. Its link lets the owner's browser in, and a password lets programs in."""

import base64
import hashlib
import hmac
import json

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from tasks.runtime.owner import credentials

KEY = "key"
HEALTH = ("/health", "/api/health")
A_YEAR = 365 * 24 * 3600
ENTERING = """<!doctype html><script>
{}
const page = new URL(location);
page.searchParams.delete("key");
location.replace(page);
</script>"""
REFUSAL = "This page is its owner's. Open the link that ke up or ke review printed."


def link_key() -> str:
    return _derived("link")


def _derived(purpose: str) -> str:
    return hmac.new(credentials().encode(), purpose.encode(), hashlib.sha256).hexdigest()[:32]


class OwnerOnly:
    def __init__(self, app: ASGIApp, is_prefect: bool = False, kept: dict[str, str] | None = None) -> None:
        """Prefect guards its own API and sockets. Its pages send the password, which they keep for their port alone.

        Another page may be given something to be `kept` in the browser.
        """
        self._kept = kept or {}
        self._app, self._is_prefect, self._key = app, is_prefect, link_key()
        self._basic = base64.b64encode(credentials().encode()).decode()
        # A browser sends a cookie to every port of a host, so this one is no key to Prefect's API.
        self._cookie, self._pass = f"ke-{_derived('name')[:8]}", _derived("cookie")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app if scope["type"] == "lifespan" else self._guarded(HTTPConnection(scope))
        await app(scope, receive, send)

    def _guarded(self, request: HTTPConnection) -> ASGIApp:
        path, headers = request.scope["path"], request.headers
        if _are_equal(request.query_params.get(KEY, ""), self._key):
            return self._entrance()
        origin = headers.get("origin", "").partition("://")[2] or headers.get("host")
        has_cookie = _are_equal(request.cookies.get(self._cookie, ""), self._pass) and origin == headers.get("host")
        has_password = _are_equal(headers.get("authorization", ""), f"Basic {self._basic}")
        is_open = path in HEALTH or (self._is_prefect and path.startswith("/api/"))
        return self._app if is_open or has_cookie or has_password else PlainTextResponse(REFUSAL, 401)

    def _entrance(self) -> Response:
        kept = {"prefect-password": self._basic} if self._is_prefect else self._kept
        remembering = "".join(f"localStorage.setItem(...{json.dumps(item)});" for item in kept.items())
        response = HTMLResponse(ENTERING.format(remembering), headers={"Cache-Control": "no-store"})
        response.set_cookie(self._cookie, self._pass, A_YEAR, httponly=True, samesite="lax")
        return response


def _are_equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def mlflow_app() -> OwnerOnly:
    """What `mlflow server --app-name ke-flows` serves."""
    from mlflow.server.fastapi_app import app

    # Its bare address would otherwise open the experiment on a page for traces, which has no runs.
    return OwnerOnly(app, kept={"mlflow.workflowType_v1": json.dumps("machine_learning")})
