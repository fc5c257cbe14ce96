"""How a hub is found: by its own machine's processes in the lock file that it holds, and by others at its URL."""

import hashlib
import http.client
import ipaddress
import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec

from signoff.errors import SignoffError

RESTARTED = "SIGNOFF_RESTARTED"
"""Set for a hub that follows one that died. It waits for its database, where a first one would give up."""
_PIN = "sha256="
_TIMEOUT = 5


class Address(msgspec.Struct, frozen=True):
    pid: int
    host: str
    port: int
    """Zero while it starts or stands by."""
    version: str
    token: str
    """The person's credential."""
    worker_token: str
    background: bool = True
    database: str = ""
    """A digest of its database's URL."""
    leader: str | None = None
    """While it stands by: the URL of the hub in charge, which takes both credentials."""

    @property
    def url(self) -> str | None:
        return self.leader or (f"http://{self.host}:{self.port}" if self.port else None)


class WrongCertificate(ConnectionError):
    pass


class Endpoint(NamedTuple):
    host: str
    port: int
    secure: bool
    pin: str = ""
    """The SHA-256 of the one certificate to accept. Without it, the system's authorities decide."""

    @classmethod
    def parse(cls, url: str) -> "Endpoint":
        try:
            parts = urlsplit(url)
            host, port, secure = parts.hostname, parts.port, parts.scheme in ("https", "wss")
        except ValueError as error:
            raise SignoffError(f"The hub's URL is malformed: {error}.") from None
        if not host or not (secure or parts.scheme in ("http", "ws")) or parts.username or parts.query:
            raise SignoffError("The hub's URL must be https://HOST:PORT, as `signoff token create` prints it.")
        if not (secure or is_loopback(host)):
            raise SignoffError(f"{host} is not loopback, so the link needs TLS. Use the hub's https:// URL.")
        if parts.fragment and not (secure and re.fullmatch(f"{_PIN}[0-9a-f]{{64}}", parts.fragment)):
            raise SignoffError("The pin in the hub's URL is cut off or malformed. Copy the whole URL.")
        return cls(host, port or (443 if secure else 80), secure, parts.fragment.removeprefix(_PIN))

    @property
    def place(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"http{'s' * self.secure}://{self.place}" + (f"#{_PIN}{self.pin}" if self.pin else "")

    def context(self) -> ssl.SSLContext | None:
        """With a pin, this first fetches the certificate, so that no token is sent before it was compared."""
        if not self.pin:
            return ssl.create_default_context() if self.secure else None
        shown = ssl.get_server_certificate((self.host, self.port), timeout=_TIMEOUT)
        if fingerprint(shown) != self.pin:
            raise WrongCertificate(f"the certificate at {self.place} is not the pinned one")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=shown)
        context.check_hostname = False  # Behind NAT or a tunnel, the hub has names that it does not know.
        return context

    def connection(self, timeout: float) -> http.client.HTTPConnection:
        if self.secure:
            return http.client.HTTPSConnection(self.host, self.port, timeout=timeout, context=self.context())
        return http.client.HTTPConnection(self.host, self.port, timeout=timeout)


def fingerprint(certificate: str) -> str:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def announce(lock: int, address: Address) -> None:
    os.ftruncate(lock, os.pwrite(lock, msgspec.json.encode(address), 0))


def read(home: Path) -> Address | None:
    """None while the hub is starting. Call `daemons.ensure` first, which erases a dead hub's address."""
    try:
        return msgspec.json.decode((home / "hub.lock").read_bytes(), type=Address)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
