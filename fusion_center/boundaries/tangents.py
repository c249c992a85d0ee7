"""Proposing planes from peaks: one echo at each of three receivers leaves only two images.

Where echoes crowd, as in a tank, every coarse cell holds some. A peak is timed far more finely than
a cell, though, so only a true image then meets a peak at nearly every other receiver.
"""

import itertools

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.echoes import Arrival, Echoes, peak_offset
from hydrofix.fusion_center.boundaries.enclosure import Enclosure
from hydrofix.fusion_center.boundaries.fitting import slack_m
from hydrofix.fusion_center.boundaries.layout import Layout

PEAKS = 12
"""Of each receiver, the loudest."""
LEAST_MAGNITUDE = 3
TRIPLES = 8
SHORTLIST = 300
TIMING = 0.3
"""How far a neighbour may pull a peak, in pulse widths."""
UNEVENNESS = 0.25
"""How much it may change the peak's strength, as a share."""


def best_tangent(
    layout: Layout, echoes: Echoes, direct: Arrival, enclosure: Enclosure
) -> Floats | None:
    """The image that meets the most peaks, and the strongest, if any does at most receivers."""
    peaks = [_peaks(echoes, direct, row) for row in range(len(echoes.traces))]
    strongest = [paths_m[np.argsort(-strengths / paths_m)[:PEAKS]] for paths_m, strengths in peaks]
    images_m = np.vstack(
        [_meeting(layout, rows, strongest) for rows in _triples(layout.receivers_m)]
    )
    normals, ranges_m = layout.walls(images_m)
    farthest_m = enclosure.reach_m(normals).clip(max=layout.reach_m)
    images_m = images_m[(layout.outermost_m(normals) < ranges_m) & (ranges_m < farthest_m)]
    if not len(images_m) or not all(len(paths_m) for paths_m, _ in peaks):
        return None

    tolerance_m = np.hypot(TIMING * echoes.width_m, slack_m(layout, echoes))
    for looseness, kept in [(4, SHORTLIST), (2, SHORTLIST), (1, 1)]:
        misses_m, strengths = _nearest(peaks, layout.paths_m(images_m))
        closeness = np.exp(-((misses_m / (looseness * tolerance_m)) ** 2) / 2)
        # One echo is about equally strong everywhere, for its distance.
        usual = np.median(strengths, axis=1, keepdims=True)
        closeness /= 1 + (np.log(strengths / usual) / UNEVENNESS) ** 2
        scores = closeness.mean(axis=1) * (usual[:, 0] / strengths.max()) ** 0.15
        best = np.argsort(-scores)[:kept]
        images_m, slopes = images_m[best], layout.slopes(images_m[best])
        weighted = (slopes * closeness[best, :, None]).mT
        normal, pull = weighted @ slopes + 1e-6 * np.eye(3), weighted @ misses_m[best, :, None]
        steps_m = np.linalg.solve(normal, pull)
        images_m = images_m + steps_m[..., 0]
    return images_m[0] if closeness[best].mean() > 0.3 else None


def _peaks(echoes: Echoes, direct: Arrival, row: int) -> tuple[Floats, Floats]:
    """Their paths, in order, and their strengths against the direct arrival's."""
    magnitude = abs(echoes.traces[row])
    middle = magnitude[1:-1]
    (places,) = np.nonzero(
        (middle > magnitude[:-2]) & (middle >= magnitude[2:]) & (middle > LEAST_MAGNITUDE)
    )
    before, peak, after = np.log(magnitude[places + np.c_[[0, 1, 2]]] + 1e-9)
    exact = places + 1 + peak_offset(before, peak, after)
    paths_m = echoes.first_m[row] + echoes.step_m * exact
    late = paths_m > direct.paths_m[row] + echoes.width_m
    return paths_m[late], np.exp(peak[late]) * paths_m[late] / direct.strengths[row]


def _triples(receivers_m: Floats) -> list[tuple[int, ...]]:
    """Wide ones, which share few receivers, so that a spoilt echo spoils few of them."""
    some = range(0, len(receivers_m), -(-len(receivers_m) // 16))
    triples = np.array(list(itertools.combinations(some, 3)))
    first_m, second_m, third_m = receivers_m[triples.T]
    areas, chosen = np.linalg.norm(np.cross(second_m - first_m, third_m - first_m), axis=1), []
    for _ in range(min(TRIPLES, len(triples))):
        chosen.append(tuple(triples[best := areas.argmax()]))
        areas *= 0.6 ** np.isin(triples, chosen[-1]).sum(axis=1)
        areas[best] = -1
    return chosen


def _meeting(layout: Layout, rows: tuple[int, ...], paths_m: list[Floats]) -> Floats:
    """Where three receivers' spheres meet, for every choice of their radii."""
    origin_m, *others_m = layout.receivers_m[list(rows)]
    edges_m = np.array(others_m) - origin_m
    normal = np.cross(*edges_m)
    squares = np.stack(np.meshgrid(*(paths_m[row] ** 2 for row in rows)), axis=-1).reshape(-1, 3)
    along = (squares[:, :1] - squares[:, 1:] + (edges_m**2).sum(axis=1)) / 2
    feet_m = along @ np.linalg.pinv(edges_m).T
    heights_m2 = squares[:, 0] - (feet_m**2).sum(axis=1)
    feet_m, heights_m = feet_m[heights_m2 > 0], np.sqrt(heights_m2[heights_m2 > 0])[:, None]
    heights_m = heights_m * normal / (np.linalg.norm(normal) + 1e-12)
    return np.asarray(np.vstack([feet_m + heights_m, feet_m - heights_m]) + origin_m)


def _nearest(peaks: list[tuple[Floats, Floats]], paths_m: Floats) -> tuple[Floats, Floats]:
    """For paths (images, receivers): how far off the nearest peak is, and its strength."""
    misses_m, strengths = np.empty((2, *paths_m.shape))
    for row, (own_m, own) in enumerate(peaks):
        nearest = np.searchsorted((own_m[1:] + own_m[:-1]) / 2, paths_m[:, row])
        misses_m[:, row], strengths[:, row] = own_m[nearest] - paths_m[:, row], own[nearest]
    return misses_m, strengths
