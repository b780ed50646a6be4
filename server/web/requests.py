"""What handlers take from a request."""

from typing import Any

from litestar import Request
from litestar.connection import ASGIConnection

from common.errors import Refusal

AnyRequest = Request[Any, Any, Any]


def bearer_token(request: ASGIConnection[Any, Any, Any, Any]) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Refusal("unauthorised", "Authorization: Bearer のトークンが必要です")
    return token.strip()
