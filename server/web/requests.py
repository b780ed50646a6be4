"""What is taken from every request."""

from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from litestar import Request
from litestar.handlers import BaseRouteHandler
from litestar.params import QueryParameter
from litestar.types import Scope

from common.english import english
from common.errors import Refusal, quoted
from common.words import say, translations
from server.core.paging import MAX_LIMIT, Window

AnyRequest = Request[Any, Any, Any]

LANGUAGE_COOKIE = "language"
_LONGEST_VALUE = 200


def is_api(request: AnyRequest) -> bool:
    return request.scope["path"].split("/")[1:2] in (["v1"], ["health"], ["schema"])


def bearer_token(scope: Scope) -> str:
    header = dict(scope["headers"]).get(b"authorization", b"")
    scheme, _, token = header.decode("latin-1").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Refusal("unauthorised", say("Authorization: Bearer のトークンが必要です"))
    return token.strip()


def language_of(request: AnyRequest) -> str:
    """Japanese unless asked: many browsers in Japan are set to English."""
    asked = (
        request.headers.get("accept-language")
        if is_api(request)
        else request.cookies.get(LANGUAGE_COOKIE)
    )
    return "en" if (asked or "").startswith("en") else "ja"


def choose_language(request: AnyRequest) -> None:
    translations.set(english() if language_of(request) == "en" else None)


def check_address(request: AnyRequest, handler: BaseRouteHandler) -> None:
    """Drops the empty parameters of a console form, and refuses what no handler should meet."""
    given = parse_qsl(request.scope["query_string"].decode("latin-1"), is_api(request))
    request.scope["query_string"] = urlencode(given).encode()
    for value in (*(value for _, value in given), *request.path_params.values()):
        if len(str(value)) > _LONGEST_VALUE or "\0" in str(value):
            raise Refusal("bad_request", say("{value}は使えません", value=quoted(str(value))))
    if is_api(request):
        # A misspelt dry_run must not write, nor a misspelt facility export them all.
        if "parameters" not in handler.opt:
            model = handler.create_kwargs_model(dict.fromkeys(request.path_params))  # type: ignore[arg-type]
            handler.opt["parameters"] = sorted(p.field_alias for p in model.expected_query_params)
        for name, _ in given:
            if name not in (known := handler.opt["parameters"]):
                message = say(
                    "{name}は使えません（{known}）",
                    name=quoted(name),
                    known="、".join(known) or "-",
                )
                raise Refusal("bad_option", message)


async def window(
    after: Annotated[int, QueryParameter(ge=0, lt=2**31, description="A page's `next`")] = 0,
    limit: Annotated[int, QueryParameter(ge=1, le=MAX_LIMIT)] = Window.limit,
) -> Window:
    return Window(after, limit)
