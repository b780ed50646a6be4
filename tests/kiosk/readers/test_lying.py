from common.cards import CardFormat
from kiosk.readers.lying import LyingCards
from kiosk.readers.wedge import Wedge


def reads(*reports):
    lying = LyingCards()
    return [at_s for at_s, cards in reports if lying.new_among(cards, at_s)]


def test_a_flicker_is_no_new_read_and_a_second_tap_is():
    assert reads((0, "A"), (0.1, ""), (0.3, "A"), (0.4, ""), (1.0, ""), (1.1, "A")) == [0, 1.1]


def test_a_card_that_has_lain_long_must_be_gone_longer():
    assert reads((0, "A"), (600, "A"), (601, ""), (605, "A"), (606, ""), (620, "A")) == [0, 620]


def test_slow_polling_is_not_absence():
    assert reads((0, "A"), (3, "A"), (60, "A")) == [0]


def test_a_wedge_drops_stray_keys_and_a_card_typed_without_pause():
    wedge = Wedge(CardFormat.DECIMAL_REVERSED)

    def typed(at_s):
        for digit in "0563537489":
            wedge.key(digit, at_s)
        return wedge.enter(at_s)

    wedge.key("7", 1)
    assert [typed(at_s) for at_s in (10, 10.5, 11, 13)] == ["51E69621", None, None, "51E69621"]
