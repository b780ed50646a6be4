import pytest

from common.cards import CardFormat, card_from_text


@pytest.mark.parametrize(
    ("typed", "form", "card"),
    [
        ("51e69621", "hex", "51E69621"),
        ("51:E6:96:21", "hex", "51E69621"),
        ("５１Ｅ６９６２１", "hex", "51E69621"),
        ("2196E651", "hex-reversed", "51E69621"),
        ("1374066209", "decimal", "51E69621"),
        ("0563537489", "decimal-reversed", "51E69621"),
        ("563537489", "decimal-reversed", "51E69621"),
        (str(0x012E4C0000000001), "decimal", "012E4C0000000001"),
        (f"{0x04000000000280:017}", "decimal", "04000000000280"),
        (f"{0x00000000004C2E01:020}", "decimal-reversed", "012E4C0000000000"),
    ],
)
def test_one_card_has_one_id(typed, form, card):
    assert card_from_text(typed, CardFormat(form)) == card


@pytest.mark.parametrize(
    ("typed", "form"),
    [
        ("51E6962", "hex"),
        ("0563537489", "hex"),
        ("04000000000280" * 2, "hex"),
        ("51E69621", "decimal"),
        ("12", "decimal"),
        ("9" * 5000, "decimal"),
    ],
)
def test_what_is_no_card_is_refused(typed, form):
    with pytest.raises(ValueError, match="カードID"):
        card_from_text(typed, CardFormat(form))
