"""A log files each event under one subject, so that one index finds all that a question needs."""

from common.events import (
    Correction,
    DayNote,
    Entry,
    Event,
    Read,
    Request,
    SignIn,
    Tie,
    Verdict,
)

DAY_NOTES, ROLL_CALLS, REQUESTS, VERDICTS = "day", "roll", "request", "verdict"


def corrections_of(person: str) -> str:
    return f"correction/{person}"


def sign_ins_of(person: str) -> str:
    return f"sign_in/{person}"


def ties_of(boot: str) -> str:
    return f"tie/{boot}"


def subject_of(event: Event) -> str:
    match event:
        case Read():
            return event.card
        case Entry():
            return event.person
        case Correction():
            return corrections_of(event.person)
        case Tie():
            return ties_of(event.boot)
        case SignIn():
            return sign_ins_of(event.person)
        case DayNote():
            return DAY_NOTES
        case Request():
            return REQUESTS
        case Verdict():
            return VERDICTS
    return ROLL_CALLS
