"""Asking a running fusion center to do something, as its operator."""

import json
import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from hydrofix.core import wire
from hydrofix.core.dialler import Dialler
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site

ANSWER_S = 5
ASK_EVERY_S = 3


class NoAnswerError(UserError):
    """The fusion center is not running, or is frozen."""


def ping(
    site: Site, host: str, emitter_m: tuple[float, float, float] | None = None
) -> dict[str, Any]:
    """The feed's message about the ping, without its images."""
    with closing(Dialler(site, None, host)) as dialler:
        answer = None
        while not isinstance(answer, wire.Outcome):
            # Asking again joins the ping that is under way, and shows a center that has gone.
            if answer is None or not dialler.socket.poll(1000 * ASK_EVERY_S):
                dialler.offer(wire.PingNow(time.time(), emitter_m))
            answer = _answer(dialler)
    result: dict[str, Any] = json.loads(answer.json)
    return result


def acknowledge(site: Site, host: str, alert_ids: Sequence[int]) -> None:
    with closing(Dialler(site, None, host)) as dialler:
        dialler.offer(wire.Acknowledge(time.time(), tuple(alert_ids)))
        _answer(dialler)


def _answer(dialler: Dialler) -> wire.Message:
    if not dialler.socket.poll(1000 * ANSWER_S):
        raise NoAnswerError(
            "The fusion center at {} port {} does not answer. Check that `hydrofix fusion` "
            "runs, with this site's keys.".format(*dialler.address)
        )
    return wire.decode(dialler.socket.recv())
