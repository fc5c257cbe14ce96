"""Who is calling. That is taken from the credential, never from what the request says."""

import asyncio
import secrets
import time

import msgspec
from starlette.authentication import AuthCredentials, AuthenticationBackend, AuthenticationError, SimpleUser
from starlette.requests import HTTPConnection
from starlette.responses import Response

from signoff.errors import SignoffError
from signoff.hub.core import Hub
from signoff.hub.credentials import Identity, Role
from signoff.plans.records import PERSON
from signoff.worker import messages
from signoff.worker.address import Address

OPEN = {"/healthz"}
_ROLES: dict[str, tuple[Role, ...]] = {messages.PATH: ("worker", "own"), "/metrics": ("metrics", "person")}
"""By the first part of the path. Everything else is for the person."""
_WORKER_WAIT = 30


class Caller(SimpleUser):
    def __init__(self, identity: Identity) -> None:
        super().__init__(PERSON if identity.role == "person" else identity.name)
        self.machine, self.role = identity


class Tokens(AuthenticationBackend):
    def __init__(self, hub: Hub, address: Address) -> None:
        self._hub = hub
        self._own = {address.token: Identity(hub.name, "person"), address.worker_token: Identity(hub.name, "own")}

    async def authenticate(self, connection: HTTPConnection) -> tuple[AuthCredentials, Caller] | None:
        if (path := connection.scope["path"]) in OPEN:
            return None
        identity = await self.identify(connection)
        if not identity or identity.role not in _ROLES.get("/".join(path.split("/")[:2]), ("person",)):
            raise AuthenticationError
        self._hub.used = time.monotonic()
        return AuthCredentials([identity.role]), Caller(identity)

    async def identify(self, connection: HTTPConnection) -> Identity | None:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token:
            return None
        own = (who for known, who in self._own.items() if secrets.compare_digest(known.encode(), token.encode()))
        return next(own, None) or await asyncio.to_thread(self._hub.credentials.identify, token)


def caller(connection: HTTPConnection) -> Caller:
    found: Caller = connection.user
    return found


def hub_of(connection: HTTPConnection) -> Hub:
    hub: Hub = connection.app.state.hub
    return hub


async def await_worker(connection: HTTPConnection) -> None:
    """With the caller's worker there, two processes hold a run's environment before its start is acknowledged."""
    hub, name = hub_of(connection), caller(connection).machine
    try:
        async with asyncio.timeout(_WORKER_WAIT), hub.arrival:
            await hub.arrival.wait_for(lambda: name in hub.fleet.lines)
    except TimeoutError:
        raise SignoffError("The local worker did not start. See worker.log in Signoff's home folder.") from None


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
