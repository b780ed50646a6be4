"""Fits a view to the screen. Every key is at least two rows high, for a finger."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from math import ceil

from rich.cells import cell_len, chop_cells

from common.words import say
from kiosk.screens.view import Action, Key, Text, Tone, View, plain

TOP = 2  # the title, and the line for messages
_FINGER, _BUTTON, _TALLEST = 2, 3, 5  # a button's rows include its margin
_BACK_WIDTH, _TURN_WIDTH = 9, 11


class Band(Enum):
    TEXT, TABS, BODY, FOOT = range(4)


@dataclass(slots=True)
class Box:
    key: Key
    band: Band
    x: int
    y: int
    width: int
    height: int
    tone: Tone
    centred: bool = True
    face: int = 0  # of a button: how many lines of words it and its neighbours have

    def holds(self, x: int, y: int) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height


@dataclass
class Layout:
    boxes: list[Box]
    sheet: int  # of a long list
    sheets: int

    @property
    def keys(self) -> list[Box]:
        return [box for box in self.boxes if box.key.press]

    def beside(self, box: Box, dx: int, dy: int) -> Box | None:
        """The nearest key in a direction."""

        def distance(other: Box) -> tuple[int, int]:
            return abs(other.y - box.y), abs(2 * (other.x - box.x) + other.width - box.width)

        there = (
            other
            for other in self.keys
            if (other.y - box.y) * dy > 0 or (other.y == box.y and (other.x - box.x) * dx > 0)
        )
        return min(there, key=distance, default=None)


def lay_out(
    view: View, size: tuple[int, int], sheet: int, back: Action, turns: tuple[Action, Action]
) -> Layout:
    width, height = size
    notes = [line for note in view.notes for line in _wrapped(note, width - 2)]
    boxes = (
        [Box(Key(notes), Band.TEXT, 0, TOP, width, len(notes), Tone.PAGE, False)] if notes else []
    )
    top, foot = TOP + len(notes), height - _BUTTON
    if view.tabs:
        tall = _FINGER if len(view.tabs[0].lines) > 1 else _BUTTON
        boxes += _across(view.tabs, Band.TABS, 0, top, width, tall)
        top += tall

    columns = view.columns or 1
    pitch, room = _FINGER, max(foot - top, _FINGER)
    if view.columns:  # buttons grow into the room that is left
        pitch = min(max(room // (ceil(len(view.keys) / columns) or 1), _BUTTON), _TALLEST)
    each = max(room // pitch, 1) * columns
    sheets = ceil(len(view.keys) / each) or 1
    sheet = min(sheet, sheets - 1)
    shown = view.keys[sheet * each : (sheet + 1) * each]
    face = max((len(key.lines) for key in shown), default=0)
    for row in range(ceil(len(shown) / columns)):
        keys, y = shown[row * columns : (row + 1) * columns], top + row * pitch
        if view.columns:
            boxes += _across(keys, Band.BODY, 0, y, width, pitch, columns, face)
        else:
            tone = keys[0].tone or (Tone.OTHER_ROW if row % 2 else Tone.ROW)
            boxes.append(Box(keys[0], Band.BODY, 0, y, width, pitch, tone, False))
    if not shown:
        boxes.append(Box(Key(view.empty), Band.TEXT, 0, top, width, room, Tone.PAGE))

    paging = 2 * _TURN_WIDTH * (sheets > 1)
    boxes += _across(
        [Key(view.back or say("戻る"), back)], Band.FOOT, 0, foot, _BACK_WIDTH, _BUTTON
    )
    rest = width - _BACK_WIDTH - paging
    boxes += _across(view.actions, Band.FOOT, _BACK_WIDTH, foot, rest, _BUTTON)
    if paging:
        keys = [
            Key(say("前へ"), turns[0]),
            Key(f"{say('次へ')} {sheet + 1}/{sheets}", turns[1], name="next"),
        ]
        boxes += _across(keys, Band.FOOT, width - paging, foot, paging, _BUTTON)
    return Layout(boxes, sheet, sheets)


def _wrapped(text: Text, width: int) -> Sequence[Text]:
    return chop_cells(text, width) or [""] if isinstance(text, str) else [text]


def _across(
    keys: Sequence[Key],
    band: Band,
    x: int,
    y: int,
    width: int,
    height: int,
    places: int = 0,
    face: int = 0,
) -> Iterator[Box]:
    """Side by side: in equal places, or each with room for its words and a share of the rest."""
    wanted = [1] * places or [max(cell_len(plain(line)) for line in k.lines) + 3 for k in keys]
    spare = max(width - sum(wanted), 0) / (len(wanted) or 1)
    scale, edge = min(width / (sum(wanted) or 1), 1), 0.0
    face = face or max((len(key.lines) for key in keys), default=0)
    for key, share in zip(keys, wanted, strict=False):
        left, edge = round(edge), edge + share * scale + spare
        yield Box(
            key, band, x + left, y, round(edge) - left - 1, height, key.tone or Tone.KEY, face=face
        )
