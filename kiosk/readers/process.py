"""The child process: runs a driver, and reports in JSON lines. Arguments: reader, card types."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator

import msgspec

from kiosk.readers.report import ReaderState, ReaderTrouble, Report

# By id, not just "usb", which would hide a permission error and seize an ACR122U from pcscd.
_AUTO = ("pcsc", "nfcpy:usb:054c:06c3", "nfcpy:usb:054c:06c1")
_RETRY_S = 1.0


def _watch(reader: str, card_types: str) -> Iterator[Report]:
    try:
        if reader == "pcsc":
            from kiosk.readers import pcsc

            return pcsc.watch()
        from kiosk.readers import nfcpy

        return nfcpy.watch(reader.removeprefix("nfcpy:"), card_types.split(","))
    except (ImportError, OSError) as error:
        raise ReaderTrouble(ReaderState.NO_LIBRARY) from error


def reports(reader: str, card_types: str) -> Iterator[Report]:
    while True:
        troubles = []
        for each in _AUTO if reader == "auto" else (reader,):
            try:
                yield from _watch(each, card_types)
            except ReaderTrouble as trouble:
                troubles.append(trouble.state)
            except Exception:  # a cut-off USB frame raises TypeError, for one
                troubles.append(ReaderState.HUNG)
        # When trying every kind, that one of them has no software or service says little.
        telling = (ReaderState.DENIED, ReaderState.HUNG, ReaderState.MISSING)
        yield Report(next((state for state in telling if state in troubles), troubles[0]))
        time.sleep(_RETRY_S)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    logging.disable()
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for report in reports(*sys.argv[1:]):
        os.write(sys.stdout.fileno(), msgspec.json.encode(report) + b"\n")
