"""The console in a real Chromium, on the demo's busy afternoon."""

import re

import pyotp
import pytest
from playwright.async_api import async_playwright, expect

from server.app.demo import operator
from server.app.demo.console import busy_afternoon
from server.app.demo.month_end import close_last_month
from server.app.demo.stage import demo_in
from tests.support.needs import program

PHONE = {"width": 375, "height": 720}
HOSTILE = '<img src=x onerror="window.ran=1">{{7*7}}'
FILES = "^/(language|export/file|import/templates|ledger/receipts)|/(pdf|file)$"
expect.set_options(timeout=20_000)


@pytest.fixture
async def demo(tmp_path):
    async with demo_in(tmp_path, sound=False) as demo, busy_afternoon(demo):
        yield demo


@pytest.fixture
async def browser():
    path = program("chromium", "chromium")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path)


async def signed_in(browser, demo, login=None, password=None, **options):
    page = await (await browser.new_context(base_url=demo.url, **options)).new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    page.faults = []
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on(
        "console", lambda said: "Content Security" in said.text and page.faults.append(said.text)
    )
    await page.goto("/")
    await page.get_by_label("ログインID").fill(login or demo.login)
    await page.get_by_label("パスワード").fill(password or demo.password)
    await page.keyboard.press("Enter")
    await page.wait_for_url(lambda url: "/login" not in url)
    return page


@pytest.fixture
async def page(browser, demo):
    page = await signed_in(browser, demo)
    yield page
    assert page.faults == []


async def press(page, name, then="保存しました"):
    await page.get_by_role("button", name=name, exact=True).first.click()
    await expect(page.get_by_text(then).first).to_be_visible()


async def test_every_linked_page_fits_a_phone_labels_its_fields_and_has_its_english(page, demo):
    child = (await demo.api.get("/children", params={"q": "0001"})).json()["items"][0]
    change = {"version": child["version"], "name": HOSTILE, "allergies": HOSTILE}
    (await demo.api.patch(f"/children/{child['id']}", json=change)).raise_for_status()
    assert [step async for step in close_last_month(demo)]
    await page.set_viewport_size(PHONE)
    await page.goto("/language/en")
    waiting, seen = ["/overview"], set()
    while waiting:
        reply = await page.goto(address := waiting.pop())
        assert reply.status == 200, address
        found = await page.evaluate("""() => ({
            wide: document.documentElement.scrollWidth > innerWidth,
            ran: window.ran,
            unlabelled: [...document.querySelectorAll("input:not([type=hidden],[hidden]),select")]
                .filter((field) => !field.labels.length && !field.ariaLabel).length,
            words: [...document.querySelectorAll("h2,thead :last-child>th,label>span,button,nav a")]
                .map((each) => each.textContent).join(" "),
            links: [...document.querySelectorAll("a[href^='/']")]
                .map((a) => a.getAttribute("href")),
        })""")
        assert (found["wide"], found["ran"], found["unlabelled"]) == (False, None, 0), address
        assert not re.findall("[ぁ-ん]+", found["words"]), address
        for link in found["links"]:
            kind = re.sub(r"\?.*|/[A-Z0-9][^/]*", "/", link)
            if kind not in seen and not re.search(FILES, link):
                seen.add(kind)
                waiting.append(link)
    assert len(seen) > 30
    await page.get_by_role("button", name="Menu").click()
    await expect(page.get_by_role("link", name="Audit log")).to_be_visible()


async def test_the_review_list_is_cleared_by_keyboard_and_by_naming_a_cards_holder(page):
    await page.goto("/review?kind=missing_tap")
    rows = page.locator("tbody tr")
    count = await rows.count()
    await rows.first.get_by_role("link", name="直す").press("Enter")
    await page.get_by_label("退室").first.fill("13:00")
    await page.get_by_label("理由").fill("保護者に確認")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("より後になっていません")
    await page.get_by_label("退室").first.fill("17:05")
    await page.get_by_label("理由").press("Enter")  # the reason is still there
    await expect(rows).to_have_count(count - 1)

    await page.goto("/review?kind=unknown_card")
    await page.get_by_role("link", name="持ち主を選ぶ").click()
    await expect(page.get_by_role("heading", name="だれのものですか")).to_be_visible()
    await page.wait_for_load_state()
    await page.keyboard.press("/")
    await page.keyboard.type(f"{operator.CHILDREN[5].number}\n")
    await expect(page.get_by_role("button", name="この人に登録する")).to_have_count(1)
    await press(page, "この人に登録する")
    await page.goto("/today")
    await expect(
        page.locator(".people .inside", has_text=operator.CHILDREN[5].name)
    ).to_be_visible()

    await page.goto("/attendance")
    await page.locator(".grid td a[tabindex='0']").focus()
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        await page.keyboard.press(key)
    await page.wait_for_url(re.compile(r"/attendance/AA/\d+-\d+-02/"))


async def test_a_month_is_drafted_added_to_issued_and_paid(page):
    await page.get_by_role("link", name="月の請求").click()
    await press(page, "下書きを作る", then="下書きを作りました")
    await page.get_by_role("link", name="臨時の請求・返金").click()
    for label, text in (("項目", "遠足代"), ("金額", "１，１００円"), ("理由", HOSTILE)):
        await page.get_by_label(label).first.fill(text)
    await page.get_by_label("AB ひまわり").check()
    await press(page, "内容を確かめる", then="18人に「遠足代」1,100円、合計 19,800円")
    await press(page, "追加する")
    await page.get_by_role("link", name=re.compile("月の請求")).last.click()
    await press(page, "発行する", then="29世帯に発行済み")

    await page.get_by_role("row", name="H018").get_by_role("link").click()
    await page.get_by_text("月額利用料").first.click()
    await expect(page.get_by_text('kind = "monthly"').first).to_be_visible()
    await expect(page.get_by_text(HOSTILE)).to_be_visible()
    await page.get_by_role("link", name="入金を記録する").click()
    await expect(page.get_by_label("金額")).to_have_value("8100")
    await page.get_by_label("金額").fill("10,000")
    await press(page, "入金を記録する", then="前受額 1,900円")
    await press(page, "返金を記録する", then="未収額 0円")


async def test_a_file_is_previewed_and_then_imported_and_a_form_is_downloaded(page, demo):
    async def choose(rows):
        data = f"施設コード,児童番号,氏名,入所日,備考\n{rows}".encode("cp932")
        await page.get_by_label("ファイル").set_input_files(
            {"name": "名簿.csv", "mimeType": "text/csv", "buffer": data}
        )

    async def known():
        return (await demo.api.get("/children", params={"q": "新入"})).json()["total"]

    await page.goto("/import")
    await choose("AA,0100,新入 花子,4月1日,")
    await press(page, "内容を確かめる", then="2行目")
    await choose("AA,0100,新入 花子,R8.4.1,")
    await press(page, "内容を確かめる", then="見出し「備考」の列は取り込みません")
    assert await known() == 0
    await press(page, "この内容で取り込む", then="取り込みました")
    assert await known() == 1

    await page.goto("/export")
    async with page.expect_download() as download:
        await page.get_by_role("button", name="PDF").first.click()
    assert (await (await download.value).path()).read_bytes().startswith(b"%PDF")
    await page.goto("/audit")
    await expect(page.locator("tbody tr").first).to_contain_text("出席簿")
    await press(page, "改ざんがないか検証する", then="改ざんはありません")


async def test_a_stale_form_is_refused_and_keeps_what_was_typed(page, demo):
    await page.goto("/children?q=たかはし+ひなた")
    await page.get_by_role("link", name="髙橋 ひなた").click()
    await page.get_by_label("アレルギー").fill("卵、くるみ")
    other = await page.context.new_page()
    await other.goto(page.url)
    await other.get_by_label("料金プラン").fill("ほしぞら")
    await press(other, "保存する")
    await press(page, "保存する", then="ほかの人が先に変更しました")
    await expect(page.get_by_label("アレルギー")).to_have_value("卵、くるみ")


async def test_head_office_closes_clubs_arranges_a_visit_pairs_a_kiosk_and_starts_the_year(
    page, demo
):
    await page.get_by_role("link", name="臨時休所").click()
    await page.get_by_label("理由").fill("台風10号")
    await page.get_by_label("すべての施設").check()
    await press(page, "休所にする")
    await page.goto("/overview")
    await expect(page.locator("tbody tr", has_text="台風10号")).to_have_count(2)

    await page.goto("/visits")
    await page.locator("summary").click()
    await page.get_by_label("職員番号").fill("Ｓ０４、S05")
    await page.get_by_role("checkbox", name="ひまわり").check()
    await page.get_by_label("理由").fill("応援")
    await press(page, "追加する")
    await expect(page.locator("tbody tr", has_text="応援")).to_have_count(3)

    await page.goto("/kiosks")
    await page.locator("summary").click()
    await press(page, "ペアリングコードを発行する", then="okaeri-kiosk pair")
    _, _, url, code = (await page.locator("code").last.text_content()).split()
    assert (await demo.kiosk.pair(url, code)).facility == operator.HOME

    await page.goto("/school-year")
    await press(page, "この内容で年度更新する", then="年度更新しました")
    await page.get_by_role("link", name="戻る").click()
    await press(page, "年度更新を取り消す", then="年度更新を取り消しました")


async def test_a_new_assistant_changes_the_password_adds_two_step_and_prints_the_sheet(
    page, browser, demo
):
    await page.goto("/accounts?staff=S03")
    await page.locator("details [name=role]").select_option("assistant")
    await press(page, "追加する", then="アカウントを作りました")
    _, login, password = await page.locator("code").all_text_contents()

    phone = await signed_in(browser, demo, login, password, viewport=PHONE)
    await phone.get_by_label("今のパスワード").fill(password)
    for label in ("新しいパスワード", "もう一度"):
        await phone.get_by_label(label).fill("わたしだけの ながい あいことば")
    await press(phone, "変更する", then="端末の最終同期")
    await phone.get_by_role("link", name="緊急時の名簿").click()
    inside = (await demo.api.get("/overview")).json()["clubs"]["items"][0]["now"]
    await expect(phone.locator(".sheet").first.get_by_role("checkbox")).to_have_count(
        inside["present"] + inside["unsure"]
    )
    await phone.emulate_media(media="print")
    await expect(phone.get_by_role("columnheader", name="引き渡した相手").first).to_be_visible()
    await phone.emulate_media(media="screen")

    await phone.goto("/me")
    await phone.get_by_label("今のパスワード").first.fill("わたしだけの ながい あいことば")
    await press(phone, "設定する", then="QRコードを読み取り")
    secret = await phone.locator("code").text_content()
    await phone.get_by_label("確認コード").fill(pyotp.TOTP(secret).at(demo.clock.now_ms() // 1000))
    await press(phone, "設定する")
    await expect(phone.get_by_text("使用中")).to_be_visible()


async def test_it_works_without_scripts(browser, demo):
    page = await signed_in(browser, demo, java_script_enabled=False)
    await page.goto("/children/new")
    await page.get_by_label("児童番号").fill("0200")
    await page.get_by_label("氏名", exact=False).first.fill("素朴 太郎")
    await press(page, "追加する")
    await expect(page.get_by_role("heading", name="素朴 太郎")).to_be_visible()
