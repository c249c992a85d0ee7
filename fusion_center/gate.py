"""The port that nodes connect to. A node is who its key says it is."""

import logging
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

import zmq
from zmq.auth.thread import ThreadAuthenticator

from hydrofix.core import sockets, wire
from hydrofix.core.errors import UserError
from hydrofix.core.keys import OPERATOR, Keys
from hydrofix.core.site import Site

log = logging.getLogger(__name__)

MESSAGES_PER_TURN = 5000
MAX_OPERATORS = 100


class Gate:
    def __init__(self, site: Site) -> None:
        network = site.network
        self._routes: dict[str, bytes] = {}
        self._operators: deque[bytes] = deque(maxlen=MAX_OPERATORS)
        self._owners = {name: name for name in (*site.node_ids, OPERATOR)}
        if pair := Keys(site).pair(None) if network.encrypt else None:
            self._owners = _owners_of_keys(site) | {pair[0].decode(): OPERATOR}

        # With no authenticator running, a CURVE server lets in any key.
        self._guard = ThreadAuthenticator()
        self._guard.start()
        self.socket = sockets.new_socket(zmq.ROUTER)
        self.socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        self.socket.zap_domain = b"nodes"
        if pair:
            self._guard.configure_curve_callback("nodes", self)
            self.socket.curve_publickey, self.socket.curve_secretkey = pair
            self.socket.curve_server = True
        else:
            self._guard.configure_plain("nodes", self._owners)
            self.socket.plain_server = True
        try:
            sockets.bind(self.socket, network.listen, network.port, "listen", "port")
        except UserError:
            self._guard.stop()
            raise

    def callback(self, _domain: str, key: bytes) -> bool:
        """Whether to let a key connect. The authenticator calls it by this name."""
        known = key.decode() in self._owners
        if not known:
            _warn_of_stranger(key)
        return known

    def receive(self) -> Iterator[tuple[str, bytes]]:
        """Each waiting message, with the id of the node that sent it, or OPERATOR."""
        for _ in range(MESSAGES_PER_TURN):
            try:
                route, first, *rest = self.socket.recv_multipart(zmq.NOBLOCK, copy=False)
            except zmq.Again:
                return
            node_id = self._owners[str(first["User-Id"])]
            self._routes[node_id] = route.bytes
            yield node_id, b"" if rest else first.bytes  # every valid message has one part

    def send(self, node_id: str, message: wire.Message) -> None:
        if node_id in self._routes:
            self._send(self._routes[node_id], message)

    def hold_operator(self) -> None:
        """Keep the operator who spoke last for `answer_operators`."""
        if (route := self._routes[OPERATOR]) not in self._operators:
            self._operators.append(route)

    def answer_operators(self, message: wire.Message) -> None:
        while self._operators:
            self._send(self._operators.pop(), message)

    def _send(self, route: bytes, message: wire.Message) -> None:
        with suppress(zmq.Again):
            self.socket.send_multipart([route, wire.encode(message)], zmq.NOBLOCK)

    def close(self) -> None:
        self.socket.close(linger=200)
        self._guard.stop()


def _owners_of_keys(site: Site) -> dict[str, str]:
    keys = Keys(site)
    owners: dict[str, str] = {}
    for node_id in site.node_ids:
        if (first := owners.setdefault(keys.public(node_id).decode(), node_id)) != node_id:
            raise UserError(
                f"Nodes {first} and {node_id} have the same key. Delete the key files of one, and "
                "run `hydrofix init` on the site to make new ones."
            )
    return owners


@lru_cache(maxsize=100)  # once for each key, however often it knocks
def _warn_of_stranger(key: bytes) -> None:
    log.warning("Refused a connection whose public key, %s, is no node's.", key.decode())
