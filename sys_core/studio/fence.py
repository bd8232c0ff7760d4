"""Keeps the studio and its page from reaching any other host, and other hosts from reaching it."""

import re

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
POLICY = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
RELAY = re.compile(r"/proxy=|/file[=/]\s*https?:", re.IGNORECASE)
"""Gradio would fetch such an address, and serve what came."""


class _OwnOnly:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("Content-Security-Policy", POLICY)
            await send(message)

        refusal = PlainTextResponse("The studio serves only its own files.", 403)
        await (refusal if RELAY.search(scope.get("path", "")) else self.app)(
            scope, receive, with_policy
        )


# Without the first, another site could point a name of its own at this address and read the page.
FENCE = [
    Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"]),
    Middleware(_OwnOnly),
]
