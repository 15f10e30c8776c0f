"""Where the server listens, and whom it answers."""

import hmac
import re
import socket
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Self

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException

from kerascap.errors import InputError

# Names that no site's owner can point at this computer. Docker Desktop's containers use the last.
_LOCAL_HOST = re.compile(
    r"(localhost|127(\.\d{1,3}){3}|\[::1\]|host\.docker\.internal)(:\d+)?", re.IGNORECASE
)


@dataclass(frozen=True)
class Access:
    """`address` is the IP address to listen on."""

    address: str
    api_key: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.api_key is not None and not re.fullmatch(r"[!-~]+", self.api_key):
            raise InputError("An API key is one or more ASCII letters, digits or marks, no spaces.")
        if not (self.is_local or self.api_key):
            raise InputError(
                f"Other computers can reach {self.address}, so it needs a key. Give --api-key or "
                "KERASCAP_API_KEY, or leave --host out."
            )

    @classmethod
    def of(cls, host: str, api_key: str | None) -> Self:
        """A name with addresses of both kinds, such as localhost, gives its IPv4 one."""
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise InputError(f"--host {host!r} is no address. Try 127.0.0.1.") from None
        return cls(str(min(found, key=lambda entry: entry[0])[4][0]), api_key)

    @property
    def is_local(self) -> bool:
        return ip_address(self.address).is_loopback

    def listen(self, port: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.address else socket.AF_INET
        try:
            listener = socket.create_server((self.address, port), family=family)
        except OSError as error:
            cause = error.strerror.partition(" (while")[0] if error.strerror else error
            raise InputError(
                f"Cannot listen on {self.address}, port {port} ({cause}). Change --port or --host."
            ) from None
        # asyncio sets this only on its own sockets. Without it, an answer can wait 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def check_site(self, headers: Headers) -> None:
        """A browser sends another site's name as Origin, or as Host once that name is rebound."""
        host = headers.get("host", "")
        if self.is_local and not _LOCAL_HOST.fullmatch(host):
            raise HTTPException(403, "The Host header must name localhost or 127.0.0.1.")
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            raise HTTPException(403, "Another site's page may not call this server.")

    def check_key(self, headers: Headers) -> None:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if self.api_key and not (
            scheme.lower() == "bearer"
            and hmac.compare_digest(given.strip().encode(), self.api_key.encode())
        ):
            message = "Send the server's key in the header Authorization: Bearer KEY."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
