"""Whose name a household's documents bear, when no payer has been set.

A child's guardian has no dates, so it speaks only for a household that the child stays in.
"""

from collections.abc import Sequence
from datetime import date

from server.roster.store import FamilySpell

UNNAMED = " の保護者"  # after the name of a child whose guardian the roster lacks


def candidates(spells: Sequence[FamilySpell], today: date) -> list[str]:
    """From one household's spells. There are none if its children are all on their way out."""
    here = {each.person for each in spells if each.shown_from <= today <= each.shown_until}
    staying = [each for each in spells if each.shown_until == date.max and each.person in here]
    # Those who have left the club count only when no child is enrolled, the last to go first.
    last = min(today, max((each.ends for each in spells if each.person in here), default=today))
    enrolled = [each for each in staying if each.ends >= last]
    for children in (enrolled, staying) if enrolled else ():
        if guardians := [each.guardian for each in children if each.guardian]:
            return list(dict.fromkeys(guardians))
    return [each.name + UNNAMED for each in enrolled[:1]]


def addressee(spells: Sequence[FamilySpell], named: Sequence[str], booked: str | None) -> str:
    """Where the candidates disagree or there are none, the name that was last booked stands."""
    if booked and (booked in named or not named):
        return booked
    joining = (each.guardian for each in spells if each.shown_until == date.max and each.guardian)
    return next(iter([*named, *joining, *(each.name + UNNAMED for each in spells)]), "")
