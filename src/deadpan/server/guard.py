"""What is checked before a request's body is parsed: the API key, and the body's size."""

import json
import secrets
from collections.abc import Callable, Mapping
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 5_000_000
_PROTECTED = ("/predict", "/metrics")


def reply(code: int, detail: Any, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps({"detail": detail}), code, headers, "application/json")


class Guard:
    def __init__(self, app: ASGIApp, api_key: str | None, count: Callable[[int], None]) -> None:
        self.app, self.api_key, self.count = app, api_key, count

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] not in _PROTECTED:
            return await self.app(scope, receive, send)

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start" and scope["path"] == "/predict":
                self.count(message["status"])
            await send(message)

        if self.api_key and not self._authorised(Headers(scope=scope), self.api_key):
            refusal = reply(401, "Send the API key as `Authorization: Bearer KEY`.", {"WWW-Authenticate": "Bearer"})
            return await refusal(scope, receive, counted)
        body, more = bytearray(), True
        while more:  # counted as it arrives, since a chunked body states no length
            message = await receive()
            body += message.get("body", b"")
            more = message.get("more_body", False)
            if len(body) > MAX_BODY_BYTES:
                refusal = reply(413, f"The body is over {MAX_BODY_BYTES:,} bytes. Send fewer texts at once.")
                return await refusal(scope, receive, counted)

        async def whole() -> Message:
            return {"type": "http.request", "body": bytes(body)}

        await self.app(scope, whole, counted)

    @staticmethod
    def _authorised(headers: Headers, api_key: str) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        offered = given if scheme.lower() == "bearer" else headers.get("x-api-key", "")
        return secrets.compare_digest(offered.encode("latin-1"), api_key.encode())
