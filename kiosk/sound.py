"""A short tune for each result, played by aplay and never waited for."""

import math
import shutil
import subprocess
from array import array
from contextlib import suppress
from enum import Enum
from functools import cache

from common.events import Direction
from kiosk.door import Greeting
from kiosk.settings import Settings

RATE_HZ = 16_000


class Cue(Enum):
    """The kinds of result, each with its notes as (hertz, seconds)."""

    ARRIVE = ((784, 0.10), (988, 0.10), (1319, 0.22))
    LEAVE = ((1047, 0.16), (784, 0.30))
    REPEAT = ((880, 0.07), (0, 0.05), (880, 0.07))
    UNKNOWN = ((392, 0.18), (0, 0.06), (392, 0.30))
    ALERT = ((1175, 0.15), (880, 0.15)) * 4
    FAILED = ((262, 0.25), (196, 0.25), (262, 0.25), (196, 0.25))

    @classmethod
    def of(cls, greeting: Greeting) -> "Cue":
        if greeting.member is None:
            return cls.UNKNOWN
        if greeting.repeat:
            return cls.REPEAT
        return cls.ARRIVE if greeting.read.shown is Direction.ARRIVE else cls.LEAVE


@cache
def samples(cue: Cue) -> bytes:
    sound = array("h")
    for hertz, seconds in cue.value:
        count, step = int(RATE_HZ * seconds), 2 * math.pi * hertz / RATE_HZ
        # Each note fades, or its end would click.
        sound.extend(int(24_000 * (1 - n / count) * math.sin(step * n)) for n in range(count))
    return sound.tobytes()


class Speaker:
    def __init__(self, settings: Settings) -> None:
        aplay = shutil.which("aplay") if settings.sound else None
        options = [
            "-q",
            "-t",
            "raw",
            "-f",
            "S16_LE",
            "-r",
            str(RATE_HZ),
            "-D",
            settings.sound_device,
        ]
        self._command = [aplay, *options] if aplay else None
        self._playing: subprocess.Popen[bytes] | None = None

    def play(self, cue: Cue) -> bool:
        """False if there is no player. The tune before is cut short, even if it is stuck."""
        if self._command is None:
            return False
        self.stop()
        with suppress(OSError):  # no sound is no reason to stop the door
            quiet = subprocess.DEVNULL
            self._playing = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
            )
            assert self._playing.stdin
            with self._playing.stdin as pipe:
                pipe.write(samples(cue))  # shorter than a pipe's buffer, so this cannot block
        return True

    def stop(self) -> None:
        if self._playing:
            self._playing.kill()
            with suppress(subprocess.TimeoutExpired):
                self._playing.wait(0.01)
