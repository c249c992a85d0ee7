"""A socket to the fusion center, as a node or as the operator, and why it was refused."""

import time
from contextlib import suppress

import zmq
from zmq.utils.monitor import parse_monitor_message

from hydrofix.core import sockets, wire
from hydrofix.core.keys import Keys
from hydrofix.core.site import Site

QUEUED_MESSAGES = 200
"""Few, so that a link that returns carries live frames and not a stale queue."""
CONNECT_MS = 2000
"""The system would wait ever longer between its tries, and so miss the link's return."""
NO_ANSWER = "it does not answer. Check that it runs, and host and port under [network]"
WRONG_SERVER = (
    "the handshake fails. Check that keys/fusion.key, and encrypt under [network], are the same "
    "as at the fusion center, and that any tunnel reaches it"
)
REFUSALS: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: wire.KEY_REFUSED,
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: WRONG_SERVER,
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: WRONG_SERVER,
}


class Dialler:
    def __init__(self, site: Site, node_id: str | None, host: str | None = None) -> None:
        self._credentials = Keys(site).credentials(node_id)
        self.address = host or site.network.host, site.network.port
        self._open()

    def dial(self) -> None:
        """Hang up, dropping whatever is queued, and try again."""
        self.close()
        self._open()

    def offer(self, message: wire.Message) -> None:
        with suppress(zmq.Again):
            self.socket.send(wire.encode(message), zmq.NOBLOCK)

    def refusal(self) -> str | None:
        """Why a handshake has failed since the last call, if one has."""
        events = [parse_monitor_message(parts)["event"] for parts in sockets.waiting(self._monitor)]
        return REFUSALS[max(events)] if events else None

    def close(self) -> None:
        self.socket.disable_monitor()
        self._monitor.close(linger=0)
        self.socket.close()

    def _open(self) -> None:
        self.socket = sockets.new_socket(zmq.DEALER)
        self.socket.sndhwm, self.socket.connect_timeout = QUEUED_MESSAGES, CONNECT_MS
        self.socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        for option, value in self._credentials.items():
            self.socket.set(option, value)
        # A name of its own: the default one is still taken when a descriptor is used again.
        name = f"inproc://dialler-{id(self)}-{time.monotonic_ns()}"
        self._monitor = self.socket.get_monitor_socket(sum(REFUSALS), name)
        sockets.connect(self.socket, *self.address)
