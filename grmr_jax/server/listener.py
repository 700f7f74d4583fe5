"""The server's socket, and who may use it."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Callable, Collection

import uvicorn

from grmr_jax.dialogs.reader import Reader
from grmr_jax.errors import UserError
from grmr_jax.server.app import make_app
from grmr_jax.server.guard import Access


class Listener:
    """It takes its port at once, so that a mistake shows before the model is loaded."""

    def __init__(self, host: str, port: int, names: Collection[str], token: str | None) -> None:
        if token and not re.fullmatch(r"[\w.~+/=-]{16,}", token, re.ASCII):
            raise UserError("GRMR_TOKEN needs 16 or more letters, digits, or signs of -._~+/=")
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            self._socket = socket.create_server(address, family=family)
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"Cannot listen on {host} at port {port}: {error}. Choose another --host or --port."
            ) from error
        # Else each reply's body would wait 40 ms for its headers to be acknowledged.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bound, port = self._socket.getsockname()[:2]
        own = ipaddress.ip_address(bound)
        if names or not own.is_loopback:
            token = token or secrets.token_urlsafe(24)
            names = [*names, socket.gethostname()]
        self.access = Access(token or None, [name.lower() for name in (host, *names)])
        shown = socket.gethostname() if own.is_unspecified else f"[{own}]" if ":" in bound else own
        self.address = f"http://{shown}:{port}/"

    def serve(self, reader: Reader, say: Callable[[str], None]) -> None:
        """Until Ctrl-C."""
        # A log of requests would hold the dialogs' ids, which are their only keys.
        config = uvicorn.Config(
            make_app(reader, self.access), access_log=False, log_config=None, ws="none"
        )
        token = self.access.token
        say(f"Ready at {self.address}" + (f"#token={token}\nToken: {token}" if token else ""))
        uvicorn.Server(config).run([self._socket])
