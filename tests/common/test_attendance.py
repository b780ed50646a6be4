import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from common.attendance import attendance
from common.attendance.stays import Presence, presence
from common.calendar import DAY_MS, HOUR_MS
from common.events import Direction, Purpose, TimeSource
from tests.support.club import MONDAY, TEACHER, ZONE, at
from tests.support.events import (
    BOOTED_MS,
    CHILD,
    RESIDENT,
    RESIDENT_CARD,
    STAFF,
    correction,
    entry,
    event_sets,
    read,
    roster,
    tie,
)

IN, OUT = Direction


def stays(*events, **rules):
    """Each as "day start-end", with any doubt after its time."""

    def end(at_ms, doubt):
        return (ZONE.clock(at_ms) if at_ms else "") + (f"?{doubt}" if doubt else "")

    return [
        f"{(s.day - MONDAY).days} {end(s.start_ms, s.start_doubt)}-{end(s.end_ms, s.end_doubt)}"
        for s in attendance(events, roster(**rules))
    ]


def where(clock, *events, day=0, person=CHILD):
    return presence(person, attendance(events, roster()), at(clock, day), ZONE)


def staff(clock, day=0, **options):
    return read(clock, day, card=TEACHER, **options)


def test_taps_alternate_into_any_number_of_stays():
    taps = [read(clock) for clock in ("14:30", "16:00", "17:10", "18:20")]
    assert stays(*taps) == ["0 14:30-16:00", "0 17:10-18:20"]
    seen = [where(clock, *taps) for clock in ("14:00", "15:00", "16:30", "17:30", "18:30")]
    assert seen == ["outside", "inside", "outside", "inside", "outside"]


def test_the_day_is_the_facilitys_not_utcs():
    assert stays(read("07:30"), read("17:00")) == ["0 07:30-17:00"]


def test_a_repeat_changes_nothing_and_does_not_prolong_the_window():
    assert stays(read("15:00"), read("15:02:59")) == ["0 15:00-"]
    assert stays(read("15:00"), read("15:02"), read("15:03")) == ["0 15:00-15:03?short_stay"]


@pytest.mark.parametrize(
    ("taps", "expected"),
    [
        (["15:00", "15:14:59"], ["0 15:00-15:14?short_stay"]),
        (["18:00"], ["0 18:00?near_closing-"]),
        (["15:00", "17:00", "17:05"], ["0 15:00-17:00", "0 17:05?quick_return-"]),
        (["15:00", "15:05", "17:30"], ["0 15:00-15:05?short_stay", "0 17:30?after_doubt-"]),
    ],
)
def test_a_doubled_or_forgotten_tap_leaves_the_child_unsure(taps, expected):
    events = [read(clock) for clock in taps]
    assert stays(*events) == expected
    assert where("18:30", *events) is Presence.UNSURE


def test_the_edges_of_doubt_are_sure():
    assert stays(read("15:00"), read("15:15")) == ["0 15:00-15:15"]
    assert stays(read("17:59:59")) == ["0 17:59-"]


def test_a_result_that_differs_from_what_the_kiosk_showed_is_unsure():
    assert stays(read("15:00", shown=IN), read("17:00", shown=IN)) == ["0 15:00-17:00?differs"]


def test_saying_coming_after_a_doubled_tap_puts_the_day_right():
    first, doubled, last = (
        read("15:00", shown=IN),
        read("15:05", shown=OUT),
        read("17:30", shown=OUT),
    )
    assert stays(first, doubled, correction(doubled, direction=IN), last) == ["0 15:00-17:30"]


def test_saying_going_flags_the_missing_arrival_and_is_sure_of_the_departure():
    tap = read("18:10", shown=IN)
    events = (tap, correction(tap, direction=OUT))
    assert stays(*events) == ["0 ?missing-18:10"]
    assert where("18:30", *events) is Presence.OUTSIDE


@pytest.mark.parametrize("left", ["17:00", "17:15"])
def test_saying_going_does_not_make_an_earlier_doubled_tap_the_departure(left):
    taps = (read("16:40"), read("16:50"), read(left, chosen=OUT))
    assert stays(*taps) == ["0 16:40-16:50?short_stay", f"0 ?missing-{left}"]


def test_saying_going_after_a_doubled_departure_keeps_the_first():
    assert stays(read("15:00"), read("16:58"), read("17:05", chosen=OUT)) == ["0 15:00-16:58"]


def test_a_choice_made_with_a_repeat_settles_the_tap():
    assert stays(read("16:30", shown=IN), read("16:31", chosen=OUT)) == ["0 ?missing-16:30"]


def test_a_second_chosen_arrival_flags_the_missing_departure():
    assert stays(read("14:00"), read("17:00", chosen=IN)) == ["0 14:00-?missing", "0 17:00-"]


def test_children_start_each_day_afresh():
    events = (read("15:00"), read("15:00", 1), read("17:00", 1))
    assert stays(*events) == ["0 15:00-", "1 15:00-17:00"]
    assert where("09:00", *events, day=1) is Presence.OUTSIDE


@pytest.mark.parametrize("purpose", list(Purpose)[1:])
def test_other_reads_are_not_attendance(purpose):
    assert stays(read("15:00"), read("16:00", purpose=purpose)) == ["0 15:00-"]


def test_a_night_shift_stays_with_the_day_it_began_breaks_included():
    shift = (staff("21:00"), staff("02:00", 1), staff("03:00", 1), staff("07:00", 1))
    assert stays(*shift, staff("21:00", 1), night_shifts=True) == [
        "0 21:00-02:00",
        "0 03:00-07:00",
        "1 21:00-",
    ]


def test_no_shift_is_longer_than_16_hours():
    assert stays(staff("16:00"), staff("08:00", 1), night_shifts=True) == ["0 16:00-08:00"]
    assert stays(staff("16:00"), staff("08:01", 1), night_shifts=True) == ["0 16:00-", "1 08:01-"]


def test_without_night_shifts_crossing_midnight_needs_confirming():
    began, late = staff("13:00"), staff("00:30", 1)
    assert stays(began, late) == ["0 13:00-", "1 00:30?overnight-"]
    assert stays(began, late, correction(late, person=STAFF, direction=OUT)) == ["0 13:00-00:30"]


def test_a_residents_outing_never_resets():
    out, back = read("18:30", card=RESIDENT_CARD), read("10:00", 9, card=RESIDENT_CARD)
    assert stays(out, back) == ["0 18:30-10:00"]
    assert where("12:00", out, back, day=4, person=RESIDENT) is Presence.OUTSIDE
    assert where("12:00", out, back, day=9, person=RESIDENT) is Presence.INSIDE


def test_a_cards_reads_count_from_the_start_of_its_ownership():
    events = (read("15:00"), read("15:00", 1))
    assert stays(*events, since_ms=at("00:00", 1)) == ["1 15:00-"]


def test_an_unknown_cards_read_merges_with_an_entry_within_30_minutes():
    assert stays(read("15:00"), entry("15:30", IN), read("17:00")) == ["0 15:30-17:00"]
    assert stays(read("15:00"), entry("15:31", IN)) == ["0 15:00-?missing", "0 15:31-"]


def test_an_entry_takes_in_one_read_only():
    events = (read("14:58"), entry("15:00", IN), read("15:25"))
    assert stays(*events) == ["0 15:00-15:25?short_stay"]


def test_voiding_a_tap_voids_its_repeats_but_not_a_tap_made_afterwards():
    tap, repeat = read("15:00"), read("15:01")
    assert stays(tap, repeat, correction(tap)) == []
    assert stays(tap, correction(tap, made="15:00:30"), repeat) == ["0 15:01-"]


def test_a_correction_can_move_a_tap_to_another_day():
    tap = read("15:00")
    assert stays(tap, correction(tap, direction=IN, at_ms=at("14:00", 3))) == ["3 14:00-"]


def test_corrections_that_did_not_know_of_each_other_go_to_review():
    came, left = read("15:00"), read("17:00")
    one, other = (correction(left, direction=OUT, at_ms=at(clock)) for clock in ("17:30", "18:00"))
    assert stays(came, left, one, other) == ["0 15:00-17:00?conflict"]
    settled = correction(left, direction=OUT, at_ms=at("17:45"), replaces=(one.id, other.id))
    assert stays(came, left, one, other, settled) == ["0 15:00-17:45"]


def test_two_corrections_that_agree_need_no_review():
    tap = read("18:10")
    assert stays(tap, *(correction(tap, direction=IN) for _ in range(2))) == ["0 18:10-"]


@pytest.mark.parametrize("error_ms", [-BOOTED_MS, -DAY_MS, 400 * DAY_MS])
@pytest.mark.parametrize("source", [TimeSource.SERVER, TimeSource.SYSTEM, TimeSource.MANAGER])
def test_a_tie_puts_right_the_whole_boot(error_ms, source):
    wrong = {"error_ms": error_ms, "trusted": False}
    events = (read("15:00", **wrong), tie("16:00", source, **wrong), read("17:00", **wrong))
    assert stays(*events) == ["0 15:00-17:00"]


def test_a_boot_that_was_never_tied_is_unsure_even_if_the_direction_was_chosen():
    tap = read("15:00", trusted=False, chosen=IN)
    for other in (tie("16:00", TimeSource.SERVER, boot="ff"), tie("14:00", TimeSource.GUESS)):
        assert stays(tap, other) == ["0 15:00?time_unknown-"]
    assert where("15:30", tap) is Presence.UNSURE


def test_the_server_outranks_a_manager():
    ties = (tie("14:00", TimeSource.MANAGER, off_ms=HOUR_MS), tie("18:00", TimeSource.SERVER))
    assert stays(read("15:00", error_ms=-HOUR_MS, trusted=False), *ties) == ["0 15:00-"]


def test_an_ntp_clock_stands_unless_the_server_disputes_it():
    tap = read("16:59:30")
    assert stays(tap, tie("14:00", TimeSource.SERVER, off_ms=90_000)) == ["0 16:59-"]
    assert stays(tap, tie("14:00", TimeSource.SERVER, off_ms=600_000)) == ["0 17:09?time_unknown-"]


def test_a_managers_second_word_replaces_the_first():
    typo, mended = (
        tie("14:00", TimeSource.MANAGER, off_ms=HOUR_MS),
        tie("16:00", TimeSource.MANAGER),
    )
    assert stays(read("15:00", trusted=False), typo, mended) == ["0 15:00-"]


def test_a_later_server_tie_leaves_earlier_taps_alone():
    ties = (tie("14:00", TimeSource.SERVER), tie("16:00", TimeSource.SERVER, off_ms=60_000))
    assert stays(read("15:00", trusted=False), read("17:00", trusted=False), *ties) == [
        "0 15:00-17:01"
    ]


@settings(max_examples=300)
@given(event_sets(), st.booleans(), st.randoms())
def test_order_and_duplicates_never_change_attendance(events, night_shifts, chance):
    shuffled = events + chance.choices(events, k=5)
    chance.shuffle(shuffled)
    rules = roster(night_shifts=night_shifts)
    assert attendance(shuffled, rules) == attendance(events, rules)


@settings(max_examples=300)
@given(event_sets(), st.booleans())
def test_stays_never_overlap_and_use_each_event_once(events, night_shifts):
    found = attendance(events, roster(night_shifts=night_shifts))
    for person in {stay.person for stay in found}:
        times = [ms for s in found if s.person == person for ms in (s.start_ms, s.end_ms) if ms]
        assert times == sorted(times)
    ids = [each for stay in found for each in (stay.start_id, stay.end_id) if each]
    assert len(ids) == len(set(ids))
    assert set(ids) <= {event.id for event in events}
