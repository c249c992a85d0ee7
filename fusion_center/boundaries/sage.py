"""SAGE: each receiver's strongest arrivals, even where they overlap.

Space-alternating generalised expectation-maximisation fits one arrival at a time to what the
others leave unexplained.
"""

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.echoes import Arrival, Echoes


def sage(echoes: Echoes, direct: Arrival, count: int, cycles: int) -> list[Arrival]:
    """Arrivals after the direct one, which must already have been taken out of the echoes."""
    left = echoes.copy()
    places = np.arange(left.traces.shape[1])
    after_direct = places > ((direct.paths_m - left.first_m) / left.step_m)[:, None]
    after_direct[:, -left.spare :] = False

    def take_out_near(paths_m: Floats) -> Arrival:
        return left.take_out(paths_m + left.to_peak_m(paths_m)[0])

    arrivals = [direct]
    for _ in range(count):
        strongest = (abs(left.traces) * after_direct).argmax(axis=1)
        arrivals.append(take_out_near(left.first_m + strongest * left.step_m))
    for _ in range(cycles):
        for number, arrival in enumerate(arrivals):
            left.put_back(arrival)
            arrivals[number] = take_out_near(arrival.paths_m)
    return arrivals[1:]
