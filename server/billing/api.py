"""Billing over HTTP."""

from dataclasses import dataclass

from litestar import post
from litestar.di import NamedDependency
from litestar.params import JSONBody

from common.calendar import Month
from server.billing.service import BillingReport, run_billing
from server.core.database import Database
from server.core.tenant import Tenant


@dataclass(frozen=True)
class BillingRun:
    month: str


@post("/billing/runs", status_code=200, summary="Draft a month's invoices; safe to repeat")
async def run(
    data: JSONBody[BillingRun], database: NamedDependency[Database], tenant: NamedDependency[Tenant]
) -> BillingReport:
    return await run_billing(database, tenant, Month.parse(data.month))
