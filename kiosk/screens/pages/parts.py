"""How days and people are put into words, alike on every page."""

from datetime import date

from common.events import Direction
from common.opening import ENGLISH_WEEK, WEEK
from common.roster import Care, PersonKind, kind_of
from common.standing import ALARMING, STATES, State
from common.words import say, word
from kiosk.club.day import ClubDay, Line
from kiosk.screens.navigator import Navigator
from kiosk.screens.view import Span, Text, Tone, badge, fit

_CHILD = {Direction.ARRIVE: word("入室"), Direction.LEAVE: word("退室")}
_STAFF = {Direction.ARRIVE: word("出勤"), Direction.LEAVE: word("退勤")}


def day_name(nav: Navigator, day: date) -> str:
    week = ENGLISH_WEEK if nav.is_english else WEEK
    return f"{day.month}/{day.day}({week[day.weekday()]})"


def club_day(nav: Navigator, day: date | None) -> ClubDay:
    """None is today, which has just been read for the warnings."""
    return nav.watch.day if day is None and nav.watch.day else nav.look(lambda now: now.day(day))


def way(person: str, direction: Direction) -> str:
    return say((_CHILD if kind_of(person) is PersonKind.CHILD else _STAFF)[direction])


def name_and_grade(line: Line) -> str:
    grade = say("{grade}年", grade=line.spell.grade) if line.spell.grade else ""
    return fit(line.member.name, 18) + fit(f" {grade}", 9)


def times(day: ClubDay, line: Line) -> str:
    ends = ((stay.start_ms, stay.end_ms) for stay in line.stays)
    return " ".join("-".join(day.zone.clock(at) if at else "" for at in each) for each in ends)


def state_name(day: ClubDay, line: Line) -> str:
    missed = line.state is State.LATE and not day.is_today
    return say("記録なし") if missed else say(STATES[line.state])


def cautions(care: Care) -> list[Span]:
    """Short labels first, so that a long text cannot push one of them off the line."""
    found = [
        (label, text)
        for label, text in ((say("引き渡し不可"), care.barred), (say("アレルギー"), care.allergies))
        if text
    ]
    room = 44 // (len(found) or 1)
    return [
        s
        for label, text in found
        for s in badge(f"{label} {fit(text, room).rstrip()}", Tone.DANGER)
    ]


def contact(care: Care) -> str:
    phone = care.emergency_phone or say("連絡先の登録なし")
    return f"{phone} {care.guardian or ''}".strip()


def child_row(day: ClubDay, line: Line) -> list[Text]:
    spell, care = line.spell, day.care(line)
    due = say("{time} まで", time=day.zone.clock(line.due_ms)) if line.due_ms else ""
    when = times(day, line).split()[-1] if line.stays else due
    leaves = f"{spell.leaves_at:%H:%M} " if spell.leaves_at else ""
    going = (
        say("お迎え") + f" {leaves}{spell.collected_by or ''}"
        if leaves or spell.collected_by
        else ""
    )
    below: list[Span] = []
    if line.state in ALARMING and day.is_today:
        below += badge(state_name(day, line), Tone.WARN) + badge(contact(care), Tone.FOCUS)
    elif review := day.review(line):
        below += badge(review, Tone.WARN)
    elif line.state in (State.ELSEWHERE, State.NOT_EXPECTED, State.LATE):
        below += [state_name(day, line), "  "]
    below += cautions(care)
    if line.note and line.note.reason and line.state not in (State.INSIDE, State.LEFT):
        below += [say(line.note.reason), " ", due if line.stays else ""]
    return [name_and_grade(line) + fit(when, 13) + going, ["  ", *below]]
