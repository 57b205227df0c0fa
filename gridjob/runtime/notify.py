"""Telling systemd that the daemon is ready and alive (the sd_notify protocol)."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    """Silent when not run by systemd."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child can speak for the daemon.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval = int(os.environ.pop("WATCHDOG_USEC", 0)) / 1e6 / 4
        self._last_beat = -float("inf")

    def send(self, message: str) -> None:
        if self._address:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
                sender.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def beat(self) -> None:
        """Call it from the loop that must not get stuck, never from a thread of its own."""
        if self._interval and time.monotonic() - self._last_beat >= self._interval:
            self._last_beat = time.monotonic()
            self.send("WATCHDOG=1")
