"""What is unsure about a stay, and what a time that somebody enters may not be."""

from common.attendance.marks import Doubt
from common.attendance.stays import Stay, overdue
from common.calendar import Zone
from common.errors import Refusal
from common.words import say, word

EARLY_HOURS = range(1, 6)

DOUBTS = {
    Doubt.TIME_UNKNOWN: word("端末の時計が未確認"),
    Doubt.CONFLICT: word("修正が食い違っている"),
    Doubt.DIFFERS: word("端末の表示と入退の向きが違う"),
    Doubt.NEAR_CLOSING: word("最初のタッチが閉所間際"),
    Doubt.UNSEEN: word("入室のないまま、名前で退室"),
    Doubt.OVERNIGHT: word("前日の勤務が終わっていない"),
    Doubt.SHORT_STAY: word("入ってすぐのタッチ"),
    Doubt.QUICK_RETURN: word("出てすぐのタッチ"),
    Doubt.AFTER_DOUBT: word("前のタッチが未確認"),
}


def review_reasons(stay: Stay, now_ms: int, zone: Zone) -> str:
    """Why somebody should look at a stay; empty if it is sure."""
    if stay.end_ms is not None and not (stay.start_doubt or stay.end_doubt):
        return ""
    reasons = [say(DOUBTS[d]) for d in (stay.start_doubt, stay.end_doubt) if d and d in DOUBTS]
    if stay.start_ms is None:
        reasons.append(say("入室の記録がない"))
    if stay.end_doubt is Doubt.MISSING or overdue(stay, now_ms, zone):
        reasons.append(say("退室の記録がない"))
    return say("、").join(dict.fromkeys(reasons))


def refuse_future(at_ms: int, now_ms: int) -> None:
    if at_ms > now_ms:
        raise Refusal("bad_time", say("これから先の日時は、出席として記録できません"))


def refuse_early_morning(at_ms: int, zone: Zone) -> None:
    """For a child, 2:40 is a slip for 14:40."""
    if (at := zone.local(at_ms)).hour in EARLY_HOURS:
        raise Refusal("bad_time", say("{at:%H:%M} は早朝です。午前と午後を確かめてください", at=at))
