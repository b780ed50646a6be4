from string import Formatter

from common.english import english
from scripts.update_english import messages


def names(text):
    return {name for _, name, *_ in Formatter().parse(text) if name}


def test_every_message_has_its_english_with_the_same_blanks():
    assert english().keys() == messages()
    assert [each for each, text in english().items() if names(each) != names(text)] == []
