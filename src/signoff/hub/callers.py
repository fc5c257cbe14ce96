"""Who is calling. That is taken from the credential, never from what the request says."""

import asyncio
import secrets
import time
from collections import Counter
from typing import TypeVar

import msgspec
from starlette.authentication import AuthCredentials, AuthenticationBackend, AuthenticationError, SimpleUser
from starlette.exceptions import HTTPException
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from signoff import limits
from signoff.errors import SignoffError
from signoff.hub.core import Hub
from signoff.hub.credentials import Identity, Role
from signoff.plans.records import PERSON
from signoff.worker import messages
from signoff.worker.address import Address

T = TypeVar("T")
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
        self._proven = set(self._own)
        self._minute, self._wrong = 0.0, Counter[str]()

    def bars(self, connection: HTTPConnection) -> bool:
        """Whether its address has sent too many wrong tokens in this minute. One that has worked is never barred."""
        if (minute := time.monotonic() // 60) != self._minute:
            self._minute, self._wrong = minute, Counter()
        is_over = self._wrong[_origin(connection)] >= limits.WRONG_TOKENS
        return is_over and connection.scope["path"] not in OPEN and _token(connection) not in self._proven

    async def authenticate(self, connection: HTTPConnection) -> tuple[AuthCredentials, Caller] | None:
        if (path := connection.scope["path"]) in OPEN:
            return None
        identity = await self.identify(connection)
        if not identity or identity.role not in _ROLES.get("/".join(path.split("/")[:2]), ("person",)):
            raise AuthenticationError
        self._hub.used = time.monotonic()
        return AuthCredentials([identity.role]), Caller(identity)

    async def identify(self, connection: HTTPConnection) -> Identity | None:
        if not (token := _token(connection)):
            return None
        own = (who for known, who in self._own.items() if secrets.compare_digest(known.encode(), token.encode()))
        if identity := next(own, None) or await asyncio.to_thread(self._hub.credentials.identify, token):
            self._proven.add(token)
        else:
            self._wrong[_origin(connection)] += 1
        return identity


class Door(AuthenticationMiddleware):
    backend: Tokens

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Not as a wrong token, after which a worker would give up for good.
        if self.backend.bars(HTTPConnection(scope)):
            refusal = reply({"error": "Too many wrong tokens came from this address. Try again in a minute."}, 429)
            refusal.headers["Retry-After"] = "60"
            return await refusal(scope, receive, send)
        return await super().__call__(scope, receive, send)


def _token(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _origin(connection: HTTPConnection) -> str:
    return connection.client.host if connection.client else ""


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


async def body_of(request: Request, kind: type[T], limit: int = limits.HUB_BODY) -> T:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > limit:
            raise HTTPException(413, f"A request may hold {limits.size(limit)}.")
    try:
        return msgspec.json.decode(content.decode("utf-8-sig", "replace"), type=kind)
    except RecursionError:
        raise SignoffError("The request's JSON is nested too deeply.") from None


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")
