"""Checking the server's certificate on a machine whose own clock is wrong."""

import ssl
from collections.abc import Callable

from common.errors import Refusal
from common.words import say

NOT_YET_VALID, EXPIRED = 9, 10  # OpenSSL's codes
_NO_CHECK_TIME = 0x200000  # X509_V_FLAG_NO_CHECK_TIME, for which Python has no name


def trusting(ca: str | None) -> ssl.SSLContext:
    """The system's authorities, or else only the given one."""
    try:
        return ssl.create_default_context(cadata=ca)
    except (ssl.SSLError, TypeError, ValueError):
        raise Refusal("bad_ca", say("CA 証明書（PEM 形式）として読めません")) from None


def check_dates_by(context: ssl.SSLContext, now_ms: Callable[[], int]) -> None:
    """OpenSSL still checks the chain and the name. It knows only the system's clock, which a
    service may not set, so the dates are checked here, before anything is sent.
    """

    class Dated(ssl.SSLObject):
        def do_handshake(self) -> None:
            super().do_handshake()
            now_s = now_ms() / 1000
            for certificate in self._sslobj.get_verified_chain():  # type: ignore[attr-defined]
                dates = certificate.get_info()
                first, last = (
                    ssl.cert_time_to_seconds(dates[n]) for n in ("notBefore", "notAfter")
                )
                if not first <= now_s <= last:
                    error = ssl.SSLCertVerificationError("the certificate is out of date")
                    error.verify_code = NOT_YET_VALID if now_s < first else EXPIRED
                    raise error

    context.sslobject_class = Dated
    context.verify_flags |= _NO_CHECK_TIME
