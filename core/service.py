"""Telling systemd that a daemon is up, and that its loop still turns. See sd_notify(3)."""

import os
import re
import socket
import time
from contextlib import suppress

BEAT_EVERY_S = 2.0


def is_a_service() -> bool:
    return "NOTIFY_SOCKET" in os.environ


class Watchdog:
    """Does nothing unless systemd started this process."""

    def __init__(self) -> None:
        self._address = re.sub("^@", "\0", os.environ.get("NOTIFY_SOCKET", ""))
        self._beat_s = time.monotonic()
        self._send(b"READY=1")

    def beat(self) -> None:
        if time.monotonic() - self._beat_s >= BEAT_EVERY_S:
            self._beat_s = time.monotonic()
            self._send(b"WATCHDOG=1")

    def _send(self, state: bytes) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.sendto(state, socket.MSG_DONTWAIT, self._address)
