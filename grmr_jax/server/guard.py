"""What every request must pass: its host, its origin, its token and its size."""

import ipaddress
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from grmr_jax import limits
from grmr_jax.server.dialogs import require_within

# A browser can send no token for these. They are the same for everyone.
_PUBLIC = "/", "/page.js", "/page.css"
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


@dataclass(frozen=True)
class Access:
    token: str | None = None  # There is none only where no other machine can connect.
    names: Collection[str] = ()  # Beside localhost and addresses.

    def check(self, headers: Headers, path: str) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if not self._knows(host):
            # Another site could point its own name at this machine, and so pass as the page.
            raise HTTPException(403, "That Host is not this server's. Name it with --allow-host.")
        if origin and origin not in (f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Requests from the pages of other sites are refused.")
        if self.token and path not in _PUBLIC:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.encode(), self.token.encode())
            if not (is_right and scheme.lower() == "bearer"):
                raise HTTPException(
                    401,
                    "This server needs its token. Open the address that it printed, or send the "
                    "header Authorization: Bearer TOKEN.",
                    {"www-authenticate": "Bearer"},
                )

    def _knows(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            if name in ("localhost", *self.names):
                return True
            return ipaddress.ip_address(name).is_loopback or self.token is not None
        return False


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers, received = Headers(scope=scope), 0

        async def counted() -> Message:
            """A body that comes in chunks doesn't say its size ahead."""
            nonlocal received
            received += len((message := await receive()).get("body", b""))
            require_within(limits.BODY, received, 413)
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *Headers(_HEADERS).raw]
            await send(message)

        try:
            self._access.check(headers, scope["path"])
            require_within(limits.BODY, int(headers.get("content-length", 0)), 413)
        except HTTPException as error:
            refusal = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
            return await refusal(scope, receive, with_headers)
        return await self._app(scope, counted, with_headers)
