"""Who may talk to the pages: this machine's own browser, or whoever has the token."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
MAX_BODY = 100_000
MAX_VIDEO = 50 * 10**9
_UPLOAD = "/api/videos"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


@dataclass(frozen=True)
class Guard:
    token: str | None
    """Without one, a request must name this machine, which a rebound DNS name does not."""

    async def __call__(
        self, request: Request, answer: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._admit(request) or self._check_write(request) or await answer(request)
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-cache")
        return response

    def _admit(self, request: Request) -> Response | None:
        host = request.headers.get("host", "").lower()
        if self.token is None:
            name, _, port = host.rpartition(":")
            if host in LOOPBACK or (name in LOOPBACK and port.isdecimal()):
                return None
            return refusal(403, "These pages answer only as 127.0.0.1 or localhost.")
        # A browser sends a host's cookies to all its ports, so each server names its own.
        cookie = f"posewright-{request.scope['server'][1]}"
        if request.method == "GET" and self._is_token(request.query_params.get("token")):
            rest = request.url.remove_query_params("token").query
            response = RedirectResponse(f"/?{rest}".removesuffix("?"), 303)
            response.set_cookie(cookie, self.token, httponly=True, samesite="lax")
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(request.cookies.get(cookie)) or self._is_token(bearer):
            return None
        return refusal(401, "Open the address with its token, as the server printed it.")

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest(
            (given or "").encode(errors="replace"), str(self.token).encode()
        )

    def _check_write(self, request: Request) -> Response | None:
        if request.method in ("GET", "HEAD"):
            return None
        headers = request.headers
        own = [f"{scheme}://{headers.get('host')}" for scheme in ("http", "https")]
        foreign = headers.get("sec-fetch-site", "same-origin") != "same-origin"
        if foreign or headers.get("origin", own[0]) not in own:
            return refusal(403, "A page from another origin may not change this project.")
        upload = request.url.path == _UPLOAD
        kind = "application/octet-stream" if upload else "application/json"  # no form sends either
        if headers.get("content-type", "").partition(";")[0].strip() != kind:
            return refusal(415, f"A change is sent as {kind}.")
        if "transfer-encoding" in headers or not headers.get("content-length", "").isdecimal():
            return refusal(411, "A change needs a Content-Length.")
        if int(headers["content-length"]) > (MAX_VIDEO if upload else MAX_BODY):
            limit = f"{MAX_VIDEO // 10**9} GB" if upload else f"{MAX_BODY // 1000} kB"
            return refusal(413, f"A change may be at most {limit}.")
        return None
