"""A real pcscd with a virtual reader (vpcd), and a stand-in card for it.

Both run in a helper with its own network and mount namespaces: vpcd listens on every address,
and pcscd has one fixed socket, which a bind mount brings out into a private folder.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

DRIVER = Path("/usr/lib/pcsc/drivers/serial/libifdvpcd.so")
UNSHARE = ["unshare", "-nm" if os.geteuid() == 0 else "-rnm"]
_PORT = 35963
_ATR = bytes.fromhex("3B8F8001804F0CA00000030611003B0000000042")
_TYPE_B_ATR = bytes.fromhex("3B8880010000000000817100F9")
_SET_UP = (
    "ip link set lo up && mount -t tmpfs none /run && mkdir /run/pcscd && "
    'mount --bind "$1" /run/pcscd && shift && exec "$@"'
)


class PcscBay:
    reader = "pcsc"

    def __init__(self):
        self._folder = tempfile.mkdtemp(prefix="okaeri-pcsc-")  # short enough for a socket's name
        self.env = {"PCSCLITE_CSOCK_NAME": f"{self._folder}/pcscd.comm"}
        self._helper = subprocess.Popen(
            [*UNSHARE, "sh", "-c", _SET_UP, "sh", self._folder, sys.executable, "-P", __file__],
            env=os.environ | {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def do(self, command):
        """start, start-empty, kill, insert CARD [b] or remove."""
        print(command, file=self._helper.stdin, flush=True)
        assert self._helper.stdout.readline() == "done\n"

    def insert(self, card, type_b=False):
        self.do(f"insert {card} {'b' * type_b}")

    def remove(self):
        self.do("remove")

    def close(self):
        self._helper.communicate()
        shutil.rmtree(self._folder)


def _be_a_card(line, uid, atr):
    with suppress(OSError), line.makefile("rb") as incoming:
        while length := incoming.read(2):
            message = incoming.read(int.from_bytes(length))
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if message == b"\x04" or len(message) > 1:
                get_uid = message == bytes.fromhex("FFCA000000")
                reply = atr if message == b"\x04" else uid + b"\x90\x00" if get_uid else b"\x6a\x81"
                line.sendall(len(reply).to_bytes(2) + reply)


def _start_pcscd(with_reader):
    config = Path(tempfile.mkdtemp(dir="/run"))
    if with_reader:
        (config / "vpcd").write_text(
            f'FRIENDLYNAME "Virtual"\nDEVICENAME /dev/null:{_PORT}\nLIBPATH {DRIVER}\n'
        )
    for stale in Path("/run/pcscd").iterdir():
        stale.unlink()
    usage = subprocess.run(["pcscd", "--help"], capture_output=True, text=True).stdout
    options = ["--disable-polkit"] if "--disable-polkit" in usage else []
    return subprocess.Popen(["pcscd", "-f", "-c", config, *options], stdout=subprocess.DEVNULL)


def _insert(card, type_b=""):
    atr = _TYPE_B_ATR if type_b else _ATR
    for _ in range(200):
        with suppress(ConnectionRefusedError):
            line = socket.create_connection(("127.0.0.1", _PORT))
            line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(
                target=_be_a_card, args=(line, bytes.fromhex(card), atr), daemon=True
            ).start()
            return line
        time.sleep(0.05)
    raise TimeoutError("vpcd does not listen")


def _obey():
    pcscd = card = None
    try:
        for command, *arguments in map(str.split, sys.stdin):
            if command.startswith("start"):
                pcscd = _start_pcscd(with_reader=command == "start")
            elif command == "kill":
                pcscd.kill()
                pcscd.wait()
            elif command == "insert":
                card = _insert(*arguments)
            else:
                card.shutdown(socket.SHUT_RDWR)
                card.close()
            print("done", flush=True)
    finally:
        if pcscd:
            pcscd.kill()


if __name__ == "__main__":
    _obey()
