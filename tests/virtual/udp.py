"""A stand-in card for nfcpy's udp driver: it answers the radio frames, sent as datagrams."""

import socket
import threading
from functools import reduce
from operator import xor


class UdpField:
    def __init__(self):
        self.card, self.transit_idm, self.garbled = None, None, False
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self._socket.settimeout(0.1)
        self.reader = f"nfcpy:udp:127.0.0.1:{self._socket.getsockname()[1]}"
        self._open = True
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def insert(self, card, type_b=False):
        """Eight bytes make a FeliCa card; four or seven, a Type A."""
        self.type_b, self.card = type_b, bytes.fromhex(card)

    def remove(self):
        self.card = None

    def close(self):
        self._open = False
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while self._open:
            try:
                datagram, sender = self._socket.recvfrom(1024)
            except TimeoutError:
                continue
            rate, _, frame = datagram.decode().partition(" ")
            if self.garbled:
                self._socket.sendto(f"{rate} xyz".encode(), sender)
            elif self.card and rate in ("106B",) * self.type_b + ("212F", "106A") * (
                not self.type_b
            ):
                kinds = {"212F": self._felica, "106A": self._type_a, "106B": self._type_b}
                answer = kinds[rate](bytes.fromhex(frame))
                if answer:
                    self._socket.sendto(f"{rate} {answer.hex()}".encode(), sender)

    def _felica(self, frame):
        idm = self.card if frame[2:4] == b"\xff\xff" else self.transit_idm
        if idm and len(idm) == 8:
            return bytes([20, 1]) + idm + bytes(8) + frame[2:4]
        return None

    def _type_b(self, frame):
        return self.card and b"\x50" + self.card + bytes(7)

    def _type_a(self, frame):
        uid = self.card
        if uid is None or len(uid) == 8:
            return None
        levels = [uid] if len(uid) == 4 else [b"\x88" + uid[:3], uid[3:]]
        if frame == b"\x26":
            return b"\x04\x00" if len(uid) == 4 else b"\x44\x00"
        level = b"\x93\x95".index(frame[0])
        if frame[1] == 0x20:
            return levels[level] + bytes([reduce(xor, levels[level])])
        return b"\x04" if level + 1 < len(levels) else b"\x00"
