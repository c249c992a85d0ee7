"""The fusion center's map, which travels in each ping's message and so is stored with it."""

import hashlib
from dataclasses import replace

import numpy as np

from hydrofix.core.site import Site
from hydrofix.fusion_center.boundaries.atlas import Atlas
from hydrofix.fusion_center.boundaries.boundary import Boundary
from hydrofix.fusion_center.boundaries.outcome import Outcome


class LiveMap:
    def __init__(self, site: Site, last: Outcome | None) -> None:
        """It goes on from the last stored ping, unless the survey or sound speed has changed."""
        ping = site.required_ping
        basis = site.positions_m.tolist(), ping.emitter_m, ping.dimensions, site.sound_speed_mps
        self._basis, self._range_m = (
            hashlib.sha256(repr(basis).encode()).hexdigest()[:16],
            ping.max_range_m,
        )
        stored = last.message if last else {}
        self._atlas = Atlas(stored["map"] if stored.get("map_basis") == self._basis else ())

    def add(self, outcome: Outcome) -> Outcome:
        message = outcome.message
        if "boundaries" not in message:
            return outcome
        found = [Boundary.from_json(one) for one in message["boundaries"]]
        self._atlas.add(found, np.array(message["grid"]["centre_m"]), self._range_m)
        return replace(
            outcome, message=message | {"map": self._atlas.as_json(), "map_basis": self._basis}
        )
