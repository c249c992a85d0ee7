"""Starting the console's process, and again if it dies. No viewer can then delay a fix.

The ports are opened here, so that a mistake stops the fusion center as it starts, and so that
they stay open while the process is replaced.
"""

import logging
import pickle
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from hydrofix.core.keys import Keys
from hydrofix.core.site import Site
from hydrofix.core.sockets import is_loopback
from hydrofix.fusion_center.console import ports
from hydrofix.fusion_center.console.coastline import Coastline, read_coastline
from hydrofix.fusion_center.plan import Plan

log = logging.getLogger(__name__)

RESTART_S = 1.0
ANNOUNCEMENT = "The console is at"


@dataclass(frozen=True)
class Brief:
    """All that the process is told."""

    site: Site
    plan: Plan
    database: Path
    coastline: Coastline
    token: str | None
    web_socket: int
    output_sockets: dict[str, int]
    """File descriptors, as is `web_socket`, by the output's `to`."""


class ConsoleProcess:
    def __init__(self, site: Site, plan: Plan, database: Path) -> None:
        coastline, keys = read_coastline(site, plan), Keys(site)
        if site.outputs:
            plan.frame_for("An [[output]]")
        with ExitStack() as stack:
            web = stack.enter_context(ports.open_console(site))
            outputs = {
                output.to: stack.enter_context(ports.open_output(output)).fileno()
                for output in site.outputs
                if output.scheme == "listen"
            }
            host, port, *_ = web.getsockname()
            token = keys.token() if site.console.token or not is_loopback(host) else None
            self._brief = Brief(site, plan, database, coastline, token, web.fileno(), outputs)
            self._sockets = stack.pop_all()
        if host in {"0.0.0.0", "::"}:
            host = socket.gethostname()
        self.announcement = f"{ANNOUNCEMENT} http://{f'[{host}]' if ':' in host else host}:{port}/"
        if token:
            self.announcement += f" and asks for the token in {keys.token_path}"
        self._closing = threading.Event()
        self._process = self._start()
        self._keeper = threading.Thread(target=self._keep_running, daemon=True)
        self._keeper.start()

    def close(self) -> None:
        self._closing.set()
        with suppress(OSError):
            assert self._process.stdin is not None
            self._process.stdin.close()
        self._keeper.join(1)
        while self._keeper.is_alive():
            self._process.kill()
            self._keeper.join(0.1)
        self._sockets.close()

    def _start(self) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __package__],
            stdin=subprocess.PIPE,
            pass_fds=[self._brief.web_socket, *self._brief.output_sockets.values()],
            process_group=0,  # a session of its own would get a full share of the processor
        )

    def _keep_running(self) -> None:
        # Pickled twice, so that the process can read it before it has imported anything.
        brief = pickle.dumps(pickle.dumps(self._brief))
        while True:
            with suppress(BrokenPipeError, ValueError), self._process as process:
                assert process.stdin is not None
                process.stdin.write(brief)
                process.stdin.flush()
                process.wait()
            if self._closing.wait(RESTART_S):
                return
            log.warning("The console stopped with code %s. Restarting it.", process.returncode)
            self._process = self._start()
