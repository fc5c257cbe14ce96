"""The hub's sockets: plain on loopback, and with TLS anywhere else."""

import datetime
import socket
import ssl
from pathlib import Path
from typing import NamedTuple

from signoff import atomic
from signoff.errors import SignoffError
from signoff.hub.setup import Listening
from signoff.worker import address
from signoff.worker.address import Endpoint

_Socket = socket.socket


class Listener(NamedTuple):
    socket: _Socket
    cert: str | None = None
    key: str | None = None


def bind(home: Path, wanted: Listening) -> tuple[list[Listener], Endpoint]:
    """The first is for this machine's commands. None listens yet, so a standby refuses workers at once."""
    outer, pin = _bound(wanted.host, wanted.port), ""
    listeners = [Listener(outer)]
    if wanted.tls:
        cert = wanted.cert or str(_own_certificate(home))
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, wanted.key, password="")
        except OSError as error:
            raise SignoffError(f"Cannot use the certificate {cert} with its key: {error}") from None
        pin = "" if wanted.cert else address.fingerprint(Path(cert).read_text().partition("-----BEGIN PRIVATE")[0])
        listeners = [Listener(_bound("127.0.0.1", 0)), Listener(outer, cert, wanted.key)]
    if wanted.url:
        return listeners, Endpoint.parse(wanted.url)._replace(pin=pin)
    host = socket.getfqdn() if wanted.host in ("0.0.0.0", "::") else wanted.host
    return listeners, Endpoint(host, outer.getsockname()[1], wanted.tls, pin)


def _bound(host: str, port: int) -> socket.socket:
    made = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        made.bind((host, port))
    except OSError as error:
        raise SignoffError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --host or --port.") from None
    return made


def _own_certificate(home: Path) -> Path:
    """Made once, with its key in the same file. Workers pin it, so it names no host and does not expire."""
    if (file := home / "hub.pem").exists():
        return file
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Signoff hub")])
    span = datetime.datetime(2000, 1, 1), datetime.datetime(9999, 12, 31)
    draft = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *span)
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    atomic.write(file, draft.sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    return file
