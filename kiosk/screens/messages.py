"""What the tap screen says, in words for a six-year-old and in colours for across the room."""

from dataclasses import dataclass

from common.events import Direction
from common.japanese import hiragana
from common.roster import Member, PersonKind, kind_of
from kiosk.door import Greeting
from kiosk.sound import Cue

# (text, background). Blue against orange holds for colour-blind eyes, where green and red do not.
IDLE_COLOURS = ("#fff7e6", "#17324d")
COLOURS = {
    Cue.ARRIVE: ("#1f1400", "#ffb347"),
    Cue.LEAVE: ("#ffffff", "#1565c0"),
    Cue.REPEAT: ("#06281a", "#a5dfc0"),
    Cue.UNKNOWN: ("#ffffff", "#7b3fa0"),
    Cue.ALERT: ("#1f1400", "#ffe066"),
    Cue.FAILED: ("#ffffff", "#c62828"),
}
_CHILD = {Direction.ARRIVE: "おかえり", Direction.LEAVE: "さようなら"}
_STAFF = {Direction.ARRIVE: "出勤", Direction.LEAVE: "退勤"}


@dataclass(frozen=True)
class Message:
    cue: Cue
    headline: str
    big_name: str = ""
    caption: str = ""


UNKNOWN = Message(Cue.UNKNOWN, "だれかな？", "", "はじめての カードだよ。せんせいに みせてね")
MISREAD = Message(Cue.FAILED, "もういちど", "", "カードを よめなかったよ。もういちど タッチしてね")
NOT_RECORDED = Message(Cue.FAILED, "せんせいを", "よんでね", "きろく できなかったよ")


def is_staff(member: Member) -> bool:
    return kind_of(member.key) is PersonKind.STAFF


def called(member: Member) -> str:
    name = member.name if is_staff(member) else hiragana(member.kana) or member.name
    return f"{name} さん"


def for_direction(member: Member, direction: Direction, *, repeat: bool = False) -> Message:
    staff, names = is_staff(member), hiragana(member.kana).split() or [""]
    cue = Cue.ARRIVE if direction is Direction.ARRIVE else Cue.LEAVE
    already = "　記録済みです" if staff else "　もう タッチ できているよ"
    return Message(
        Cue.REPEAT if repeat else cue,
        (_STAFF if staff else _CHILD)[direction],
        names[0] if staff else names[-1],  # as each is called: by family name, by given name
        called(member) + (already if repeat else ""),
    )


def for_greeting(greeting: Greeting) -> Message:
    if greeting.member is None or greeting.read.shown is None:
        return UNKNOWN
    return for_direction(greeting.member, greeting.read.shown, repeat=greeting.repeat)


def question(member: Member) -> list[str]:
    return [
        called(member),
        "出勤ですか？ 退勤ですか？" if is_staff(member) else "きたの？ かえるの？",
    ]


def for_roll_call(member: Member) -> Message:
    return Message(Cue.REPEAT, "いますね", "", f"{called(member)}　てんこ できたよ")
