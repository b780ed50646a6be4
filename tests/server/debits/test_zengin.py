"""The pure parts: the file's bytes, names, accounts, bank days and who is debited where."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from common.errors import Refusal
from server.app.demo.bank import answer
from server.debits import banks, zengin
from server.debits.banks import Account, Unusable
from server.debits.kana import holder_name, office_name
from server.debits.rules import Debtor, Mandate, Share, less_surplus

# Spelt out from the layout, field by field, without the code under test.
REQUEST = "".join(
    f"{record}\r\n"
    for record in (
        f"19100000012345{'ｶ)ﾐﾎﾝ':40}07270001{'ﾐｽﾞﾎ':15}001{'ﾄｳｷﾖｳ':15}11234567{'':17}",
        f"20005{'ﾐﾂﾋﾞｼﾕ-ｴﾌｼﾞｴｲ':15}001{'ﾎﾝﾃﾝ':15}    10012345{'ﾀｶｷﾞ ﾏﾕﾐ':30}"
        f"00000058001000000000000000010010{'':8}",
        f"29900{'ﾕｳﾁﾖ':15}234{'':15}    11234567{'ﾖｼｶﾜ ｹﾝ':30}"
        f"00000070000000000000000000010020{'':8}",
        f"8000002000000012800{'0' * 36}{'':65}",
        f"9{'':119}",
    )
).encode("cp932")
RESULT = answer(REQUEST, {"1002": "1"})


def patched(data, record, position, text):
    """Both count from 1."""
    at = (record - 1) * 122 + position - 1
    return data[:at] + text.encode() + data[at + len(text) :]


def test_a_request_is_byte_exact_and_the_stand_in_fills_in_only_the_results():
    collector = Account.checked("0001", "1", "1", "1234567")
    header = zengin.Header("0", "12345", holder_name("カ）ミホン", 40), "0727", *collector.fields)
    rows = [
        (Account.checked("0005", "1", "1", "12345"), "ﾀｶｷﾞ ﾏﾕﾐ", 5800, "1", "1001"),
        (Account.checked("9900", "12340", "1", "12345671"), "ﾖｼｶﾜ ｹﾝ", 7000, "0", "1002"),
    ]
    debits = [zengin.Debit(*account.fields, *rest) for account, *rest in rows]
    assert zengin.write(zengin.Section(header, debits, zengin.Trailer(2, 12800))) == REQUEST
    assert len(REQUEST) == 5 * 122
    totals = "000001" + "000000005800" + "000001" + "000000007000"
    assert patched(patched(REQUEST, 3, 112, "1"), 4, 20, totals) == RESULT
    with pytest.raises(Refusal, match="桁数"):
        zengin.TRAILER.write(zengin.Trailer(1_000_000, 1))


@pytest.mark.parametrize("ending", [b"\r\n", b"\n", b"\r", b"", b" \r\n\r\n"])
@pytest.mark.parametrize("tail", [b"", b"\x1a", b"\r\n", b"\r\n\x1a"])
def test_a_result_reads_the_same_however_it_is_delivered(ending, tail):
    data = ending.join(RESULT.split(b"\r\n")[:-1]) + tail
    for saved in (data, data.decode("cp932").encode("utf-8-sig")):
        (section,) = zengin.read_result(saved)
        assert [(each.yen, each.result) for each in section.debits] == [(5800, "0"), (7000, "1")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (REQUEST, "依頼のファイル"),
        (b"", "空です"),
        ("世帯番号,金額\n".encode(), "種別コード 91"),
        (patched(RESULT, 1, 2, "21"), "種別コード 91"),
        (patched(RESULT, 4, 8, "000000012801"), "合計金額: 合計欄は 12,801、明細を足すと 12,800"),
        (patched(RESULT, 3, 112, "0"), "振替済件数"),
        (patched(RESULT, 3, 112, " "), "振替結果コード"),
        (patched(RESULT, 2, 81, "x"), "2行目: 件数か金額"),
        (RESULT[:122] + RESULT[244:], "合計件数"),
        (RESULT[:366] + RESULT[488:], "4行目: レコードの種類か順序"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_whole_result_is_refused_with_its_cause(data, cause):
    with pytest.raises(Refusal, match=cause):
        zengin.read_result(data)


def test_a_result_cut_off_anywhere_is_refused():
    for data in (RESULT.rstrip(b"\r\n"), RESULT.replace(b"\r\n", b"")):
        for length in {*range(3, len(data), 17), 120, 122, 480, 486, 488, len(data) - 1}:
            with pytest.raises(Refusal, match="途中で切れ"):
                zengin.read_result(data[:length])


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("タカハシ　マユミ", "ﾀｶﾊｼ ﾏﾕﾐ"),
        ("はっとり きょうこ", "ﾊﾂﾄﾘ ｷﾖｳｺ"),
        ("ｼﾞｮｰﾝｽﾞ ﾒｱﾘｰ", "ｼﾞﾖ-ﾝｽﾞ ﾒｱﾘ-"),
        ("ヴー・ティ・ホア", "ｳﾞ-.ﾃｲ.ﾎｱ"),
        ("カヲル ヰ ヱ ヶ", "ｶｵﾙ ｲ ｴ ｹ"),
        ("ハ゜ク シ゛ミン", "ﾊﾟｸ ｼﾞﾐﾝ"),
        ("Ｎｇｕｙｅｎ lan", "NGUYEN LAN"),
        ("ガ" * 15, "ｶﾞ" * 15),
    ],
)
def test_a_holder_is_written_in_the_permitted_characters(typed, sent):
    assert holder_name(typed, 30) == sent


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("髙橋 マユミ", "「髙橋」は"),
        ("SMITH, J", "「,」は"),
        ("José", "「é」は"),
        ("-", "カナも英字も"),
        ("ア" * 29 + "ガ", f"31文字です.*「{'ｱ' * 29}」"),
    ],
)
def test_a_holder_that_cannot_be_written_is_never_guessed(typed, cause):
    with pytest.raises(ValueError, match=cause):
        holder_name(typed, 30)


@given(st.text(st.characters(min_codepoint=0x3000, max_codepoint=0x30FF) | st.characters()))
def test_whatever_is_converted_has_only_permitted_bytes(text):
    permitted = {*b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ -", *range(0xB1, 0xE0)}
    assert set(office := office_name(text, 15).encode("cp932")) <= permitted and len(office) <= 15
    try:
        name = holder_name(text, 30)
    except ValueError:
        return
    assert set(name.encode("cp932")) <= permitted | set(b"().") and holder_name(name, 30) == name


def test_yucho_takes_the_passbooks_numbers_and_never_those_for_transfers():
    assert Account.checked("9900", "10180", "1", "123451").fields[2::3] == ("018", "0012345")
    assert Account.checked("9900", "00120", "1", "654321").fields[2::3] == ("012", "0654321")
    for branch, number, field in (("238", "1234567", "branch"), ("12340", "1234567", "number")):
        with pytest.raises(Unusable, match="振込用") as refused:
            Account.checked("9900", branch, "1", number)
        assert refused.value.field == field


@pytest.mark.parametrize(
    ("day", "following"),
    [
        ("2026-07-27", "2026-07-27"),
        ("2026-06-27", "2026-06-29"),
        ("2026-09-21", "2026-09-24"),  # two holidays, and the day between them
        ("2026-12-30", "2026-12-30"),
        ("2025-12-31", "2026-01-05"),
    ],
)
def test_bank_days(day, following):
    assert str(banks.bank_day_from(date.fromisoformat(day))) == following


@pytest.mark.parametrize(
    ("bank", "chosen", "known_to", "collecting", "expected"),
    [
        ("0005", None, None, "0001 0005", "0005"),
        ("0009", None, None, "9900 0005 0001", "0005"),
        ("0009", None, None, "9900", None),
        ("9900", None, None, "0001", "0001"),
        ("9900", None, None, "0001 9900", "9900"),
        ("0005", None, "0001", "0001 0005", "0001"),  # a new contract moves no mandate
        ("0005", "0001", None, "0005 0001", "0001"),
        ("0005", "0009", None, "0005 0001", None),
    ],
)
def test_which_bank_collects(bank, chosen, known_to, collecting, expected):
    debtor = Debtor(Account(bank, "", "", ""), "", "", Mandate.CARRIED, chosen, known_to, "")
    assert debtor.collected_by(collecting.split()) == expected


def test_a_surplus_covers_the_oldest_debts():
    unpaid = [Share(1, 500), Share(2, 700)]
    assert less_surplus(unpaid, 600) == [Share(2, 600)]
    assert less_surplus(unpaid, -300) == unpaid
    assert less_surplus(unpaid, 1200) == []
