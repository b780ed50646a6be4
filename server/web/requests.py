"""What handlers take from a request."""

from typing import Any

from litestar import Request
from litestar.types import Scope

from common.errors import Refusal

AnyRequest = Request[Any, Any, Any]


def bearer_token(scope: Scope) -> str:
    header = dict(scope["headers"]).get(b"authorization", b"")
    scheme, _, token = header.decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Refusal("unauthorised", "Authorization: Bearer のトークンが必要です")
    return token.strip()
