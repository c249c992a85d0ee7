"""hydrofix's own commands as child processes, which end with this one even if it is killed."""

import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from hydrofix.core.errors import UserError

STOP_S = 5


class Children:
    def __init__(self, log_folder: Path) -> None:
        self._folder = log_folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._running

    def start(self, name: str, *arguments: object) -> None:
        with (self._folder / f"{name}.log").open("ab") as log:
            self._running[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "hydrofix", "--stop-with-stdin", *map(str, arguments)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C reaches each once, from here
            )

    def kill(self, name: str) -> None:
        child = self._running.pop(name)
        child.kill()
        child.communicate()

    def check(self) -> None:
        """Raises UserError if one has stopped. A node may be killed, to see the tracker cope."""
        for name, child in self._running.items():
            if child.poll() is not None and (child.returncode > 0 or not name.startswith("node")):
                raise UserError(f"The {name} process has stopped. {' '.join(self._log(name)[-1:])}")

    def await_line(self, name: str, opening: str) -> str:
        while True:
            self.check()
            if line := next((one for one in self._log(name) if one.startswith(opening)), None):
                return line
            time.sleep(0.05)

    def close(self) -> None:
        # A second Ctrl-C, or make passing on the first, must not cut the clean-up short.
        stops = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
        handlers = {number: signal.signal(number, signal.SIG_IGN) for number in stops}
        for child in self._running.values():
            child.terminate()
        for name, child in list(self._running.items()):
            with suppress(subprocess.TimeoutExpired):
                child.wait(STOP_S)
            self.kill(name)
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def _log(self, name: str) -> list[str]:
        return (self._folder / f"{name}.log").read_text(errors="replace").split("\n")[:-1]


def free_ports(*keys: str) -> dict[str, int]:
    """One on loopback for each key."""
    with ExitStack() as stack:
        return {
            key: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
            for key in keys
        }
