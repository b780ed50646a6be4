"""How days and people are put into words, alike on every page."""

from datetime import date

from rich.cells import cell_len, set_cell_size

from common.attendance.stays import clocks
from common.events import Direction
from common.opening import ENGLISH_WEEK, WEEK
from common.roster import Care, PersonKind, Spell, kind_of
from common.standing import STATES, State
from common.words import say, word
from kiosk.club.day import ClubDay, Line
from kiosk.screens.navigator import Navigator
from kiosk.screens.view import Span, Text, Tone, badge, fit, plain

_NAME_WIDTH = 18
_CHILD = {Direction.ARRIVE: word("入室"), Direction.LEAVE: word("退室")}
_STAFF = {Direction.ARRIVE: word("出勤"), Direction.LEAVE: word("退勤")}


def day_name(nav: Navigator, day: date) -> str:
    week = ENGLISH_WEEK if nav.is_english else WEEK
    return f"{day.month}/{day.day}({week[day.weekday()]})"


def club_day(nav: Navigator, day: date | None) -> ClubDay:
    """None is today, which has just been read for the warnings."""
    today = nav.watch.day
    return today if today and day in (None, today.day) else nav.look(lambda now: now.day(day))


def way(person: str, direction: Direction) -> str:
    return say((_CHILD if kind_of(person) is PersonKind.CHILD else _STAFF)[direction])


def name_and_grade(line: Line) -> str:
    grade = say("{grade}年", grade=line.spell.grade) if line.spell.grade else ""
    name = line.member.name
    if cell_len(name) > _NAME_WIDTH:  # its end is what tells siblings apart
        name = f"{name[:2]}..{set_cell_size(name[::-1], _NAME_WIDTH - 6)[::-1].strip()}"
    return fit(name, _NAME_WIDTH) + fit(f" {grade}", 9)


def times(day: ClubDay, line: Line) -> str:
    return " ".join("-".join(at or "" for at in clocks(stay, day.zone)) for stay in line.stays)


def state_name(day: ClubDay, line: Line) -> str:
    missed = line.state is State.LATE and not day.is_today
    return say("記録なし") if missed else say(STATES[line.state])


def labelled_cautions(care: Care) -> list[tuple[str, str]]:
    texts = ((say("引き渡し不可"), care.barred), (say("アレルギー"), care.allergies))
    return [(label, text) for label, text in texts if text]


def cautions(care: Care, width: int) -> list[Span]:
    """Each gets its share of the line, so that a long one cannot push the other off it."""
    found = labelled_cautions(care)
    room = width // (len(found) or 1) - 3
    texts = (fit(f"{label} {text}", room).rstrip() for label, text in found)
    return [span for text in texts for span in badge(text, Tone.DANGER)]


def contact(care: Care) -> str:
    phone = care.emergency_phone or say("連絡先の登録なし")
    return f"{phone} {care.guardian or ''}".strip()


def pickup(spell: Spell, unnamed: str = "") -> str:
    """When the child leaves, and with whom."""
    leaves = f"{spell.leaves_at:%H:%M} " if spell.leaves_at else ""
    return leaves + (spell.collected_by or unnamed)


def due_by(day: ClubDay, line: Line) -> str:
    return say("{time} まで", time=day.zone.clock(line.due_ms)) if line.due_ms else ""


def child_row(day: ClubDay, line: Line, width: int) -> list[Text]:
    care, due = day.care(line), due_by(day, line)
    when = times(day, line).split()[-1] if line.stays else due
    going = f"{say('お迎え')} {how}" if (how := pickup(line.spell)) else ""
    below: list[Span] = []
    if line.alarming and day.is_today:
        phone = care.emergency_phone or contact(care)
        below += badge(state_name(day, line), Tone.WARN) + badge(phone, Tone.FOCUS)
    elif review := day.review(line):
        below += badge(fit(review, 32).rstrip(), Tone.WARN)
    elif line.state in (State.AWAY, State.NOT_EXPECTED, State.LATE):
        below += [state_name(day, line), "  "]
    below += cautions(care, width - 4 - cell_len(plain(below)))
    still_holds = line.note and len(line.stays) <= line.note.stays
    if still_holds and line.note and line.note.reason:
        below += [say(line.note.reason), " ", due if line.stays else ""]
    return [name_and_grade(line) + fit(when, 13) + going, ["  ", *below]]
