"""A stand-in for a bank. It moves no money, and says nothing of what a real one would accept."""

from collections.abc import Mapping

from server.debits import zengin


def answer(request: bytes, failing: Mapping[str, str] | None = None) -> bytes:
    """The result file. `failing` gives a result code by 顧客番号; the others are collected."""
    (section,) = zengin.read(request)
    codes = {customer.zfill(20): code for customer, code in (failing or {}).items()}
    debits = [
        debit._replace(result=codes.get(debit.customer, zengin.COLLECTED))
        for debit in section.debits
    ]
    return zengin.write(zengin.Section(section.header, debits, zengin.Trailer.of_result(debits)))
