"""The port that nodes connect to. A node is who its key says it is, and gets only its share."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import zmq
from zmq.auth.thread import ThreadAuthenticator

from hydrofix.core import sockets, wire
from hydrofix.core.site import Site
from hydrofix.fusion_center.ration import Ration
from hydrofix.fusion_center.roster import Roster

MESSAGES_PER_TURN = 5000
REFUSALS_PER_TURN = 200
MAX_OPERATORS = 100
QUEUED_MESSAGES = 30_000
"""Of all nodes. Each may pin 8 kB, so a greater backlog is left to the nodes' spools."""
NOBLOCK = int(zmq.NOBLOCK)
FLOODING = "it sends far too much, and the excess is dropped. Restart it, or revoke its key"
REVOKED = "its key is revoked or missing. Run `hydrofix enroll` to give it a new one"


class Letter(NamedTuple):
    sender: str
    """A node's id, or OPERATOR."""
    data: bytes
    route: bytes
    envelope: zmq.Frame


class Gate:
    def __init__(self, site: Site, guard: ThreadAuthenticator) -> None:
        """With no `guard` running, a CURVE server would let in any key."""
        network = site.network
        self.roster = Roster(site)
        self.addresses: dict[str, str] = {}
        """From which each node last dialled."""
        self.rations = {node_id: Ration() for node_id in site.node_ids}
        self._routes: dict[str, bytes] = {}
        self._operators: deque[bytes] = deque(maxlen=MAX_OPERATORS)

        self.socket = sockets.new_socket(zmq.ROUTER)
        self.socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        self.socket.rcvhwm = min(self.socket.rcvhwm, QUEUED_MESSAGES // len(site.nodes))
        self.socket.backlog = len(site.nodes) + MAX_OPERATORS  # after an outage, all dial at once
        self.socket.zap_domain = b"nodes"
        if self.roster.pair:
            guard.configure_curve_callback("nodes", self.roster)
            self.socket.curve_publickey, self.socket.curve_secretkey = self.roster.pair
            self.socket.curve_server = True
        else:
            guard.configure_plain("nodes", self.roster.owners)
            self.socket.plain_server = True
        sockets.bind(self.socket, network.listen, network.port, "listen", "port")

    def receive(self, now_s: float) -> Iterator[Letter]:
        """ZeroMQ takes from each connection in turn, so a flood only lengthens its own queue."""
        taken = refused = 0
        while taken < MESSAGES_PER_TURN and refused < REFUSALS_PER_TURN:
            try:
                route = self.socket.recv(NOBLOCK)
            except zmq.Again:
                return
            first = part = self.socket.recv(copy=False)
            data, size = first.bytes, len(first)
            while part.more:  # every valid message has one part
                part = self.socket.recv(copy=False)
                data, size = b"", size + len(part)
            # Revoking a key does not end its connection, so each message is checked.
            sender = self.roster.owners.get(str(first.get("User-Id")))
            ration = self.rations.get(sender or "")
            if sender is None or (ration and not ration.spend(size, now_s)):
                refused += 1
            else:
                taken += 1
                yield Letter(sender, data, route, first)

    def follow(self, letter: Letter) -> None:
        """From now on, write to its sender where it came from."""
        if self._routes.get(letter.sender) != letter.route:
            self._routes[letter.sender] = letter.route
            self.addresses[letter.sender] = str(letter.envelope.get("Peer-Address"))

    def send(self, node_id: str, message: wire.Message) -> None:
        if isinstance(message, wire.Fetch):
            self.rations[node_id].allow(2 * wire.PIECE_SAMPLES)
        if node_id in self._routes:
            self.answer(self._routes[node_id], message)

    def answer(self, route: bytes, message: wire.Message) -> None:
        with suppress(zmq.Again):
            self.socket.send_multipart([route, wire.encode(message)], NOBLOCK)

    def hold_operator(self, route: bytes) -> None:
        """For `answer_operators`."""
        if route not in self._operators:
            self._operators.append(route)

    def answer_operators(self, message: wire.Message) -> None:
        while self._operators:
            self.answer(self._operators.pop(), message)

    def check_keys(self) -> None:
        for node_id in self.roster.reload():
            if route := self._routes.pop(node_id, None):
                self.answer(route, wire.Refused(wire.KEY_REFUSED))

    def faults(self, now_s: float) -> dict[str, str]:
        flooding = (name for name, ration in self.rations.items() if ration.is_exceeded(now_s))
        return dict.fromkeys(flooding, FLOODING) | dict.fromkeys(self.roster.barred, REVOKED)

    def close(self) -> None:
        self.socket.close(linger=200)
