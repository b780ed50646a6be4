"""One shape for every error: a stable code, a message for people, and a file's faults."""

from dataclasses import dataclass, field
from typing import Any

import structlog
from litestar import Request, Response
from litestar.exceptions import HTTPException, ValidationException

from common.errors import Fault, Refusal

_STATUS = {
    "unauthorised": 401,
    "not_found": 404,
    "already_exists": 409,
    "restored": 409,
    "too_large": 413,
    "database_unavailable": 503,
}
_FROM_LITESTAR = {
    400: ("bad_request", "リクエストの形式が正しくありません"),
    404: ("not_found", "そのアドレスはありません"),
    405: ("bad_method", "そのメソッドは使えません"),
    413: ("too_large", "データが大きすぎます"),
}


@dataclass(frozen=True)
class Error:
    code: str
    message: str
    faults: list[Fault] = field(default_factory=list)


def error_response(request: Request[Any, Any, Any], error: Exception) -> Response[Error]:
    if isinstance(error, Refusal):
        status = _STATUS.get(error.code, 400)
        body = Error(error.code, error.message, list(error.faults))
    elif isinstance(error, HTTPException) and error.status_code in _FROM_LITESTAR:
        status = error.status_code
        details: Any = error.extra if isinstance(error, ValidationException) else None
        faults = [Fault(each["message"], column=each.get("key")) for each in details or ()]
        body = Error(*_FROM_LITESTAR[status], faults)
    else:
        status, body = 500, Error("internal", "サーバーで問題が起きました")
    if status >= 500:
        structlog.get_logger().error("request_failed", path=request.url.path, exc_info=error)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    return Response(body, status_code=status, headers=headers)
