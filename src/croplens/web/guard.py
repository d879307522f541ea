"""Who may talk to the server, and what the browser may do with its answers."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

OWN_NAMES = ("127.0.0.1", "localhost", "::1")
BACKGROUND_MAP = "https://tile.openstreetmap.org"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        f"img-src 'self' blob: {BACKGROUND_MAP}; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-cache",
}
_MAX_JSON_BYTES = 16 * 2**20
_LOCKED = """<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>CropLens</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="/static/css/base.css"><link rel="icon" href="/static/icon.svg">
<main class="empty"><img src="/static/icon.svg" alt="" width="56"><h1>This link needs its key</h1>
<p>Scan the QR code, or open the whole link, that CropLens shows on the computer where it runs.
The key changes each time CropLens is started.</p></main></html>"""
_PUBLIC = ("/static/css/base.css", "/static/icon.svg")


def _is_address(name: str) -> bool:
    try:
        return bool(ipaddress.ip_address(name))
    except ValueError:
        return False


@dataclass(frozen=True)
class Access:
    host: str = OWN_NAMES[0]
    port: int = 0
    token: str | None = None
    link: str | None = None
    """For another device, with the token."""

    def knows(self, name: str) -> bool:
        """Any other name could be a stranger's, pointed at this computer."""
        if not self.token:
            return name in OWN_NAMES
        own = socket.gethostname().lower()
        return _is_address(name) or name in (*OWN_NAMES, self.host.lower(), own, f"{own}.local")

    def opens(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), (self.token or "").encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._cookie = f"croplens-{access.port}"  # browsers share cookies between ports

    def _foreign(self, request: Request) -> Response | None:
        headers, host = request.headers, request.headers.get("host", "")
        try:
            name = "@" not in host and urlsplit(f"//{host}").hostname
        except ValueError:
            name = None
        if not name or not self._access.knows(name):
            return _refusal(403, "this is not one of CropLens's own addresses")
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_link = request.scope["path"] == "/" and headers.get("sec-fetch-mode") == "navigate"
        if headers.get("origin", f"http://{host}") != f"http://{host}" or (
            from_elsewhere and not is_link
        ):
            return _refusal(403, "other websites may not use CropLens")
        return None

    def _locked(self, request: Request) -> Response | None:
        access, path = self._access, request.scope["path"]
        if not access.token or path in _PUBLIC:
            return None
        if path == "/" and access.opens(request.query_params.get("token")):
            onward = RedirectResponse("/", 303)  # so that the token stays out of the address bar
            onward.set_cookie(self._cookie, access.token, httponly=True, samesite="lax")
            return onward
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if access.opens(bearer) or access.opens(request.cookies.get(self._cookie)):
            return None
        if path == "/":
            return HTMLResponse(_LOCKED, 401)
        return _refusal(401, "open the link that CropLens shows where it runs; it has a new key")

    @staticmethod
    def _too_long(request: Request) -> Response | None:
        """Only uploads are streamed. Any other body is held in memory."""
        if request.method == "PUT":
            return None
        if "transfer-encoding" in request.headers:
            return _refusal(411, "give the length of the request")
        if int(request.headers.get("content-length", 0)) > _MAX_JSON_BYTES:
            return _refusal(413, "the request is too large")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        refusal = self._foreign(request) or self._locked(request) or self._too_long(request)
        await (refusal or self._app)(scope, receive, with_headers)
