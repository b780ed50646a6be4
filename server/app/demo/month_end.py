"""Last month's billing, from the draft to the stand-in bank's answer."""

from collections.abc import AsyncIterator
from datetime import date, timedelta

from common.calendar import Month
from server.app.demo import bank, operator
from server.app.demo.stage import Demo
from server.debits.banks import is_bank_day

_SETTINGS = {
    "address": "千葉県見本市さくら町1-2-3　電話 0439-00-0000",
    "note": "口座振替のないご家庭は、期限までにクラブへお持ちください。",
}
_COLLECTOR = {"code": "12345", "name": "ﾄｸﾋ)ﾐﾎﾝﾉﾓﾘ", "bank": "0001", "branch": "001"}
_SHORT_OF_FUNDS = {"4": "1"}  # by 顧客番号
_IN_CASH = 2_000


async def close_last_month(demo: Demo) -> AsyncIterator[str]:
    """Says what each step did."""
    month = str(last := Month.of(demo.day).shifted(-1))
    settings = await demo.get("/billing/settings") | _SETTINGS | {"first_month": month}
    (await demo.api.put("/billing/settings", json=settings)).raise_for_status()
    await demo.post("/imports/balances", content="世帯番号,未収額\nH007,3000")
    outing = {
        "item": "遠足代",
        "yen": 600,
        "reason": "バス代と入園料",
        "facilities": [operator.HOME],
    }
    await demo.post("/billing/extras", json={"month": month} | outing)
    await demo.post("/billing/runs", json={"month": month})
    issued = await demo.post("/billing/issues", json={"month": month})
    yield f"{month} の請求を発行しました: {issued['invoices']}世帯、{issued['total_yen']:,}円"

    collector = _COLLECTOR | {"number": "1234567"}
    (await demo.api.put("/debits/collectors", json=collector)).raise_for_status()
    await demo.post("/imports/accounts", content=operator.accounts())
    order = {"month": month, "day": str(_bank_day_by(demo.day))}
    made = await demo.post("/debits/requests", json=order)
    file = await demo.api.get(f"/debits/requests/{made['request']['id']}/file")
    without = "、".join(each["household"] for each in made["left_out"])
    yield f"全銀の依頼ファイルを作りました: {len(file.content):,}バイト（口座のない世帯 {without}）"

    result = bank.answer(file.raise_for_status().content, _SHORT_OF_FUNDS)
    for notice in (await demo.post("/imports/debit-result", content=result))["notices"]:
        yield f"銀行（代役）の結果: {notice}"
    cash = {"household": made["left_out"][0]["household"], "yen": _IN_CASH, "method": "cash"}
    paid = await demo.post("/ledger/payments", json=cash)
    yield f"{paid['name']} さんから、現金で {_IN_CASH:,}円を受け取りました"

    # An exemption that was granted late goes back to the month that has been invoiced.
    (child,) = (await demo.get("/children", q=operator.CHILDREN[2].number))["items"]
    change = {"version": child["version"], "exemption": "非課税", "from": str(last.first)}
    (await demo.api.patch(f"/children/{child['id']}", json=change)).raise_for_status()
    await demo.post("/billing/runs", json={"month": str(Month.of(demo.day))})
    yield f"{child['name']} さんの減免が {month} にさかのぼりました。今月の請求で精算します"
    totals = (await demo.get("/billing/collections", month=month))[-1]
    yield f"{month} の回収: {totals['collected_yen']:,}円、未収 {totals['unpaid_yen']:,}円"


def _bank_day_by(day: date) -> date:
    while not is_bank_day(day):
        day -= timedelta(days=1)
    return day
