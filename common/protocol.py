"""The messages between kiosk and server: JSON, gzipped both ways."""

import zlib
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from common.calendar import DAY_MS
from common.errors import Refusal
from common.events import Count, Millis
from common.roster import Roster

VERSION = 1
PATH = "/v1/sync"
CONTENT_TYPE = "application/gzip"

MAX_EVENTS = 5_000
MAX_EVENT_BYTES = 8_192
MAX_PACKED_BYTES = 1_000_000
MAX_UNPACKED_BYTES = 4_000_000
MAX_WAIT_S = 25

# How far back a kiosk's copy of the log goes.
KEEP_MS = 90 * DAY_MS

Hex = Annotated[str, Meta(pattern=r"^[0-9a-f]{0,32}\Z")]


class Cursor(Struct, frozen=True):
    """A place in a facility's log, with the random stamp of the commit that wrote it."""

    position: Count = 0
    stamp: Hex = ""


class PairRequest(Struct):
    protocol: int
    code: Annotated[str, Meta(max_length=100)]


class PairReply(Struct):
    token: str
    organisation: str
    facility: str


class PushRequest(Struct):
    """With no events, this is a kiosk's sign of life."""

    protocol: int
    sender: Hex  # the server does not send a sender's events back to it
    device: Hex  # differs between two copies of one SD card
    uptime_ms: Millis
    pending: Count
    acknowledged: Cursor
    events: list[Raw]  # decoded one by one, so that a bad event cannot hold up the rest
    wall_ms: Annotated[int, Meta(gt=-(2**46), lt=2**46)] | None = None
    reader: Annotated[str, Meta(pattern=r"^[a-z_]{0,20}\Z")] = ""  # its state, if it can be asked


class PushReply(Struct):
    """Every event of the request is on disk, at or before `cursor`."""

    cursor: Cursor
    now_ms: Millis
    cloned: bool


class PullRequest(Struct):
    protocol: int
    sender: Hex
    cursor: Cursor
    roster_stamp: Hex
    wait_s: Annotated[float, Meta(ge=0, le=MAX_WAIT_S)]


class PullReply(Struct):
    cursor: Cursor
    now_ms: Millis
    more: bool
    events: list[Raw]
    roster_stamp: Hex
    roster: Roster | None  # only when the kiosk's is out of date


Message = TypeVar("Message", bound=Struct)


class _Versioned(Struct):
    protocol: int = VERSION


def pack(message: Struct) -> bytes:
    text = msgspec.json.encode(message)
    # One tap or one reply does not shrink, and setting up zlib's full tables takes time.
    small = len(text) < 1_000
    deflater = zlib.compressobj(0, wbits=25, memLevel=1) if small else zlib.compressobj(1, wbits=31)
    return deflater.compress(text) + deflater.flush()


def unpack(packed: bytes, kind: type[Message], limit: int = MAX_UNPACKED_BYTES) -> Message:
    try:
        inflater = zlib.decompressobj(wbits=31)
        text = inflater.decompress(packed, limit + 1)
        if len(text) > limit:
            raise Refusal("too_large", f"同期データが展開後の上限（{limit:,}バイト）を超えています")
        if not inflater.eof:
            raise zlib.error("the data is cut off")
        try:
            message = msgspec.json.decode(text, type=kind)
        except msgspec.ValidationError:
            _check_version(msgspec.json.decode(text, type=_Versioned).protocol)
            raise
    except (zlib.error, msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal("bad_message", f"同期データを読めません: {error}") from error
    _check_version(getattr(message, "protocol", VERSION))
    return message


def _check_version(version: int) -> None:
    if version != VERSION:
        raise Refusal(
            "bad_protocol",
            f"同期プロトコルの版（{version} と {VERSION}）が合いません。更新してください",
        )
