"""Asking a running fusion center to do something, as its operator."""

import json
import time
from collections.abc import Sequence
from typing import Any, Self

import zmq

from hydrofix.core import sockets, wire
from hydrofix.core.errors import UserError
from hydrofix.core.keys import Keys
from hydrofix.core.site import Site

ANSWER_S = 5
ASK_EVERY_S = 3


class NoAnswerError(UserError):
    """The fusion center is not running, or is frozen."""


class Control:
    def __init__(self, site: Site, host: str) -> None:
        credentials, self._address = Keys(site).credentials(None), (host, site.network.port)
        self._socket = sockets.new_socket(zmq.DEALER)
        for option, value in credentials.items():
            self._socket.set(option, value)
        sockets.connect(self._socket, *self._address)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def ping(self) -> dict[str, Any]:
        """The feed's message about the ping, without its images."""
        answer = None
        while not isinstance(answer, wire.Outcome):
            # Asking again joins the ping that is under way, and shows a center that has gone.
            if answer is None or not self._socket.poll(1000 * ASK_EVERY_S):
                self._socket.send(wire.encode(wire.PingNow(time.time())))
            answer = self._answer()
        result: dict[str, Any] = json.loads(answer.json)
        return result

    def acknowledge(self, alert_ids: Sequence[int]) -> None:
        self._socket.send(wire.encode(wire.Acknowledge(time.time(), tuple(alert_ids))))
        self._answer()

    def _answer(self) -> wire.Message:
        if not self._socket.poll(1000 * ANSWER_S):
            raise NoAnswerError(
                "The fusion center at {} port {} does not answer. Check that `hydrofix fusion` "
                "runs, with this site's keys.".format(*self._address)
            )
        return wire.decode(self._socket.recv())
