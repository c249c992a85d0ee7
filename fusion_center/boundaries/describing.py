"""From the emitter's images to walls in the site's frame, each with its uncertainty."""

import math
from collections.abc import Iterable
from functools import partial

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.boundary import Boundary
from hydrofix.fusion_center.boundaries.fitting import Fit, slack_m
from hydrofix.fusion_center.boundaries.judging import ringing
from hydrofix.fusion_center.boundaries.layout import across
from hydrofix.fusion_center.boundaries.listening import Heard

FLAT = 0.25
"""Only an array this much thinner one way can mistake a wall for its mirror image."""
AS_LIKELY = 9
"""In χ²."""
DISTINCT = math.cos(math.radians(20))
"""A wall and a mirror image that are closer than this are one wall, whose lean is in doubt."""


def walls_among(
    fits: Iterable[Fit], heard: Heard
) -> tuple[list[Boundary], list[tuple[Boundary, Boundary]]]:
    """Strongest first: those that are certain, and those that may be either of two."""
    # A waveform that is not quite the stated one blurs every path.
    blur_m2 = ringing(heard)[0] * heard.echoes.width_m**2
    describe = partial(_describe, heard, blur_m2)
    certain, ambiguous = [], []
    for fit in sorted(fits, key=lambda fit: -float((abs(fit.arrival.amplitudes) ** 2).mean())):
        mirror_m = _mirror_image_m(fit, heard)
        normals, ranges_m = heard.layout.walls(np.array([fit.image_m, mirror_m]))
        if normals[0] @ normals[1] < DISTINCT or abs(ranges_m[1] / ranges_m[0] - 1) > 0.1:
            mirrored = fit._replace(image_m=mirror_m)
            ambiguous.append((describe(fit, fit.image_m), describe(mirrored, mirror_m)))
        else:
            midway_m = _midway_m(fit.image_m, mirror_m, heard.layout.receivers_m.mean(axis=0))
            certain.append(describe(fit._replace(image_m=midway_m), mirror_m))
    return certain, ambiguous


def _midway_m(one_m: Floats, other_m: Floats, about_m: Floats) -> Floats:
    """Along the arc between them, which keeps their distance from the array."""
    radius_m = (math.dist(one_m, about_m) + math.dist(other_m, about_m)) / 2
    chord_m = (one_m + other_m) / 2
    return about_m + (chord_m - about_m) * (radius_m / math.dist(chord_m, about_m))


def _mirror_image_m(fit: Fit, heard: Heard) -> Floats:
    """Across a flat array, if that fits the echoes about as well. Otherwise the fit's own."""
    layout, dimensions, paths_m = heard.layout, heard.layout.dimensions, fit.arrival.paths_m
    spreads_m, axes = layout.axes
    if spreads_m[-1] > FLAT * spreads_m[0]:
        return fit.image_m
    middle_m = layout.receivers_m.mean(axis=0)
    thin = np.pad(axes[-1], (0, 3 - dimensions))
    mirror_m = fit.image_m - 2 * (thin @ (fit.image_m - middle_m)) * thin
    weights = (fit.variance_m2 + slack_m(layout, heard.echoes) ** 2) ** -0.5
    for _ in range(3):
        misses = weights * (paths_m - layout.paths_m(mirror_m))
        mirror_m[:dimensions] += np.linalg.lstsq(
            layout.slopes(mirror_m) * weights[:, None], misses
        )[0]
    images_m = np.array([fit.image_m, mirror_m])
    own, other = ((weights * (paths_m - layout.paths_m(images_m))) ** 2).sum(axis=1)
    normal, range_m = layout.walls(mirror_m)
    is_possible = range_m > layout.outermost_m(normal)
    return mirror_m if is_possible and other < own + AS_LIKELY else fit.image_m


def _describe(heard: Heard, blur_m2: float, fit: Fit, rival_m: Floats) -> Boundary:
    """The unknowns are the wall's range from the centre, and its turns along itself.

    The deviations reach to the rival, an image that fits as well.
    """
    layout = heard.layout
    normal, range_m = layout.walls(fit.image_m)
    along = across(normal)[: layout.dimensions - 1]
    emitters_m, receivers_m = (
        layout.emitters_m - layout.centre_m,
        layout.receivers_m - layout.centre_m,
    )
    to_emitter_m, to_receiver_m = (
        (range_m - m @ normal)[:, None] for m in (emitters_m, receivers_m)
    )
    paths_m = layout.paths_m(fit.image_m)[:, None]
    levers_m2 = (to_receiver_m * emitters_m + to_emitter_m * receivers_m) @ along.T
    slopes = 2 * np.hstack([to_emitter_m + to_receiver_m, -levers_m2]) / paths_m
    weights = (fit.variance_m2 + slack_m(layout, heard.echoes) ** 2) ** -0.5
    weighted = slopes * weights[:, None]
    # The prior keeps a turn that the echoes cannot see from being taken as known.
    prior = np.diag([0, *[1] * len(along)])
    by_path = np.linalg.solve(weighted.T @ weighted + prior, weighted.T * weights)

    # Noise lends the echo one unit of power that it lacks, and blurs a weak peak besides.
    power = float((abs(fit.arrival.amplitudes) ** 2).mean())
    variance_m2 = fit.variance_m2 * (1 + 2.5 / power) + heard.timing_error_m**2
    # Paths that scatter more than all that explains show errors that the site does not state.
    misses_m = fit.arrival.paths_m - paths_m[:, 0]
    unstated_m2 = float(misses_m @ misses_m) / (len(misses_m) - layout.dimensions)
    unstated_m2 = max(unstated_m2 - 2 * layout.position_error_m**2, 0) + blur_m2

    apart_m = receivers_m - emitters_m
    by_receiver = (apart_m - 2 * to_emitter_m * normal) / paths_m
    by_emitter = (-apart_m - 2 * to_receiver_m * normal) / paths_m
    timed_m = paths_m[:, 0]
    if heard.timing_error_m.any():  # only the lag behind the direct arrival was measured
        direct = apart_m / (layout.direct_m[:, None] + 1e-9)
        by_receiver, by_emitter, timed_m = (
            by_receiver - direct,
            by_emitter + direct,
            timed_m - layout.direct_m,
        )
    rival_normal, rival_range_m = layout.walls(rival_m)
    by_lasting = np.c_[
        np.r_[rival_range_m - range_m, along @ rival_normal],
        layout.position_error_m * _by_place(by_path, by_receiver, receivers_m),
        layout.position_error_m * _by_place(by_path, by_emitter, emitters_m),
        math.sqrt(unstated_m2) * by_path,
        heard.speed_error * by_path @ timed_m,
    ]
    lasting = by_lasting @ by_lasting.T
    covariance = (by_path * variance_m2) @ by_path.T + lasting

    aside_m = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    at_origin, at_surest = np.r_[1, along @ layout.centre_m], np.r_[1, -aside_m]
    turns_deg = np.degrees(np.sqrt([*covariance.diagonal()[1:], 0]))
    surest_m2 = max(at_surest @ covariance @ at_surest, 1e-18)
    deviations = [
        math.sqrt(at_origin @ covariance @ at_origin),
        turns_deg[0] / max(math.hypot(*normal[:2]), 1e-9),
        math.sqrt(surest_m2),
        turns_deg[1],
    ]
    return Boundary.through(
        layout.centre_m + range_m * normal + aside_m @ along,
        normal,
        np.array(deviations),
        snr_db=10 * math.log10(max(power - 1, 1e-3)),
        lasting_share=min(float(at_surest @ lasting @ at_surest / surest_m2), 1),
    )


def _by_place(by_path: Floats, by_move: Floats, places_m: Floats) -> Floats:
    """How the unknowns move with each instrument's place, which its channels share."""
    same = (places_m[:, None] == places_m).all(axis=2)
    firsts = same[same.argmax(axis=1) == np.arange(len(same))]
    return np.asarray(((by_path[:, None] * firsts) @ by_move).reshape(len(by_path), -1))
