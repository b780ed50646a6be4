"""What handlers take from a request."""

from typing import Any

from litestar import Request
from litestar.types import Scope

from common.errors import Refusal, quoted

AnyRequest = Request[Any, Any, Any]


def bearer_token(scope: Scope) -> str:
    header = dict(scope["headers"]).get(b"authorization", b"")
    scheme, _, token = header.decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Refusal("unauthorised", "Authorization: Bearer のトークンが必要です")
    return token.strip()


def only_parameters(request: AnyRequest, *names: str) -> None:
    """A misspelt dry_run must not write, nor a misspelt facility export them all."""
    for name in request.query_params:
        if name not in names:
            raise Refusal("bad_option", f"{quoted(name)}は使えません（{'、'.join(names)}）")
