import asyncio
import io
import zipfile

import pytest
from pypdf import PdfReader

from server.app.files.service import template
from server.files import pdf
from tests.server.billing.books import JULY, JUNE
from tests.support.commands import Commands

MARKUP = '#panic("x") *a* $ <b> 山﨑'
ISSUER = {
    "issuer": "NPO法人 みほんの森",
    "address": "千葉県富津市見本町1-2-3 電話 0439-00-0000",
    "note": "みほん銀行 本店 普通 1234567 へお振り込みください",
}


def texts(data):
    pages = PdfReader(io.BytesIO(data), strict=True).pages
    return ["".join(page.extract_text().split()).replace("\N{MINUS SIGN}", "-") for page in pages]


async def fetch(office, path, **params):
    reply = await office.api.get(f"/v1/{path}", params=params)
    assert reply.status_code == 200, reply.text
    return reply.content


async def paper(office, invoice):
    return texts(await fetch(office, f"invoices/{invoice['id']}/pdf"))


async def settle_on(office, **values):
    old = await office.get("/v1/billing/settings")
    await office.call("PUT", "/v1/billing/settings", old | values)


async def extra(books, month, item, yen, child, **more):
    more = {"reason": "7月5日", "children": [child]} | more
    await books.post("billing/extras", month=month, item=item, yen=yen, **more)


def lacking(text, wanted):
    return [each for each in wanted.split() if each not in text]


@pytest.mark.parametrize("engine", [None])
async def test_an_invoice_says_what_to_pay_and_why_in_every_state(office, books):
    await settle_on(office, **ISSUER, first_month=JUNE)
    await office.load("plan", b"bill_ahead = true\n" + template("plan", "yokohama"))
    await office.load("balances", "世帯番号,未収額,メモ\nH1,3000,5月の未納")
    await books.attend("0001", JUNE, "17:30", "")
    await books.post("billing/runs", month=JUNE)
    (opening,), (draft, _) = await books.invoices("2026-05"), await books.invoices(JUNE)
    (page,) = await paper(office, opening)
    assert not lacking(page, "繰越残高のお知らせ 5月の未納 3,000円")
    (page,) = await paper(office, draft)
    assert "下書き" in page and "4,900円" in page and "お支払いいただく額" not in page

    await books.issue()
    await settle_on(office, issuer="新しい名前", registration="T1234567890123")
    (page,) = await paper(office, draft)
    assert not lacking(
        page,
        "請求書請求番号2発行日2026年9月9日 髙木花の保護者様 みほんの森 2026年7月分の前払い "
        "今回請求額前回までの残高お支払いいただく額4,900円3,000円7,900円 2026年9月30日 1234567 "
        "基本料金4,500円延長料金400円合計4,900円",
    )
    (remark,) = draft["remarks"]
    assert lacking(page, f"下書き 新しい名前 税 {remark.split()[-1]}") == [
        *("下書き", "新しい名前", "税", remark.split()[-1])
    ]

    await books.attend("0001", JUNE, "16:50")
    await extra(books, JULY, "弁当", 1080, "0001", tax_percent=8, reason=MARKUP)
    await extra(books, JULY, "教材", 1000, "0002", tax_percent=10)
    await extra(books, JULY, "休所の返金", -20_000, "0003")
    assert await books.close(JULY) == {"H1": 4180, "H2": -14_500}
    taxed, negative = await books.invoices(JULY)
    (page,) = await paper(office, taxed)
    assert not lacking(
        page,
        f"登録番号T1234567890123 弁当※{MARKUP.replace(' ', '')}8%1,080円 延長料2026年6月分の精算 "
        "10%対象1,000円90円8%対象1,080円80円非課税2,100円 ※は軽減税率 4,180円7,900円12,080円",
    )
    (page,) = await paper(office, negative)
    assert not lacking(page, "𠮷川 -14,500円10,500円0円 4,000円はお預かりし 必要ありません")
    assert "お支払期限" not in page

    second = await books.post("billing/cancellations", invoice=4, reason="教材の誤り")
    (page,) = await paper(office, second["invoice"])
    assert not lacking(page, "請求取消書請求番号6 請求番号4（2026年7月分 取消額-4,180円 教材の誤り")
    assert "取消後の残高7,900円（未払い）" in page
    (page,) = await paper(office, taxed)
    assert "取消済み" in page and "請求取消書6" in page and "1234567へ" not in page
    (page,) = await paper(office, *await books.invoices(JULY, status="held"))
    assert "未確定" in page
    (page,) = texts(await fetch(office, "exports/invoices", month=JULY, format="pdf"))
    assert "請求番号5" in page


async def test_a_month_of_invoices_and_receipts_in_bulk(office, books, monkeypatch):
    await office.change("0003", household="../H 2", from_="2026-04-01")
    rows = [f"{JUNE},0002,行事{n:02},100,理由" for n in range(30)]
    await office.load("extras", "\n".join(["利用月,児童番号,項目,金額,理由", *rows]))
    await office.get("/v1/exports/invoices", month=JUNE, format="pdf", expect="not_found")
    await books.close()
    monkeypatch.setattr(pdf, "_CELLS_A_PART", 1)
    single, first, last = texts(await fetch(office, "exports/invoices", month=JUNE, format="pdf"))
    assert "𠮷川" in single and "/" not in single.replace("../", "")
    assert (first[-3:], last[-8:]) == ("1/2", "請求番号22/2")
    assert not lacking(last, "項目内容金額髙木空さん 行事29 合計5,000円")
    monkeypatch.undo()
    wanted = {"month": JUNE, "format": "zip"}
    archive = zipfile.ZipFile(io.BytesIO(await fetch(office, "exports/invoices", **wanted)))
    assert {name: texts(archive.read(name)) for name in archive.namelist()} == {
        "___H_2_請求書_1.pdf": [single],
        "H1_請求書_2.pdf": [first, last],
    }
    narrowed = await fetch(office, "exports/invoices", month=JUNE, format="pdf", facility="AB")
    assert texts(narrowed) == [single]

    paid = await books.pay(6000, invoice=1, memo="内部のメモ")
    mistake = await books.pay(10, invoice=2)
    await books.post("ledger/reversals", entry=mistake["entry"], reason="誤り")
    refund = await books.pay(1000, "refunds", invoice=1, method="transfer")
    (receipt,) = texts(await fetch(office, "exports/receipts", month="2026-09", format="pdf"))
    assert not lacking(receipt, "領収書領収番号3 𠮷川 6,000円 2026年6月分の利用料ほかとして 現金")
    assert "内部のメモ" not in receipt
    assert await office.export("receipts", "領収番号", "金額", "請求番号") == [("3", "6000", "1")]
    (slip,) = texts(await fetch(office, f"ledger/receipts/{refund['entry']}"))
    assert not lacking(slip, "返金明細書 1,000円 振込")
    (logged,) = await office.log(limit=1)
    assert (logged["action"], logged["about"]) == ("export", "../H 2_返金明細書_6")

    for entry in (1, mistake["entry"], mistake["entry"] + 1, 99, 2**40):
        await office.get(f"/v1/ledger/receipts/{entry}", expect="not_found")
    await office.get("/v1/exports/invoices", format="pdf", expect="bad_option")
    await office.get("/v1/exports/charges", **wanted, expect="bad_option")
    monkeypatch.setattr(pdf, "MAX_PAPERS", 1)
    await office.get("/v1/exports/invoices", **wanted, expect="too_large")

    if not office.postgres:
        commands, file = Commands(office.folder), office.folder / "paper.pdf"
        for line, text in (
            ("pdf --invoice 1", single),
            (f"receipt --entry {paid['entry']}", receipt),
        ):
            await asyncio.to_thread(commands.run, f"okaeri billing {line} --output {file}")
            assert texts(file.read_bytes()) == [text]
