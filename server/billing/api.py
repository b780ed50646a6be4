"""Billing over HTTP."""

from litestar import post
from litestar.params import JSONBody
from msgspec import Struct

from common.calendar import Month
from server.billing.service import BillingReport, run_billing
from server.core.rights import Right
from server.web.desk import AtDesk


class BillingRun(Struct, forbid_unknown_fields=True):
    month: str


@post(
    "/billing/runs",
    status_code=200,
    right=Right.BILLING,
    summary="Draft a month's invoices; safe to repeat",
)
async def run(desk: AtDesk, data: JSONBody[BillingRun]) -> BillingReport:
    return await run_billing(desk.database, desk.tenant, Month.parse(data.month))


ROUTES = [run]
