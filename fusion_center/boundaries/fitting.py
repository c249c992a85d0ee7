"""Fitting the emitter's images to the echoes, off the grid, by maximum likelihood."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hydrofix.core.arrays import Complexes, Floats
from hydrofix.fusion_center.boundaries.echoes import Arrival, Echoes
from hydrofix.fusion_center.boundaries.layout import Layout

MAX_ITERATIONS = 12
SETTLED = 0.01
"""In pulse widths. So small a step ends a fit, and leaves the amplitudes as they were."""
FLANKS = (-2.5, -1.2, 1.2, 2.5)
"""In pulse widths."""
LEAST_SLACK = 0.02
"""In pulse widths. No model is exact, and without slack a very loud echo would leave a ghost."""


class Fit(NamedTuple):
    image_m: Floats
    arrival: Arrival
    evidence: Floats
    """At each receiver: the echo's power over the noise's, less the price of any slack it took."""
    power: Floats
    variance_m2: Floats
    """Of each path as measured: the Cramér-Rao bound, given the arrivals that overlap it."""


def slack_m(layout: Layout, echoes: Echoes) -> float:
    """How far, at one sigma, a path may differ from its geometry, for errors at both its ends."""
    return math.hypot(math.sqrt(2) * layout.position_error_m, LEAST_SLACK * echoes.width_m)


def best_near(echoes: Echoes, paths_m: Floats, slack_m: float) -> tuple[Floats, Floats]:
    """Each receiver's likeliest path, given that it is about `paths_m`, and the evidence for it."""
    found_m = paths_m
    if reach := int(3 * slack_m / echoes.step_m):
        offsets_m = echoes.step_m * np.arange(-reach, reach + 1)[:, None]
        belief = echoes.power(paths_m + offsets_m) - (offsets_m / slack_m) ** 2 / 2
        found_m = paths_m + offsets_m[belief.argmax(axis=0), 0]
    step_m, power = echoes.to_peak_m(found_m)
    sharpness = 2 * power * (slack_m / echoes.width_m) ** 2
    found_m = paths_m + (found_m + step_m - paths_m) * sharpness / (1 + sharpness)
    return found_m, evidence_for(echoes, echoes.power(found_m), found_m - paths_m, slack_m)


def fit_one(layout: Layout, echoes: Echoes, image_m: Floats) -> Fit:
    """Climb to the likeliest image near a rough one."""
    slack = slack_m(layout, echoes)
    # Where the slack spans several peaks, the first fit shows which are the echo's.
    for _ in range(2 if slack > echoes.width_m / 2 else 1):
        paths_m, _ = best_near(echoes, layout.paths_m(image_m), slack)
        (fit,) = fit_together(layout, echoes, [image_m], [paths_m])
        image_m = fit.image_m
    return fit


def fit_together(
    layout: Layout,
    echoes: Echoes,
    images_m: Sequence[Floats],
    paths_m: Sequence[Floats],
    pinned: int = 0,
) -> list[Fit]:
    """Gauss-Newton on all images at once, since overlapping echoes pull on each other.

    Each arrival has a free amplitude and phase at each receiver, and a path that may stray from
    its image's by the slack. The first `pinned` images stay where they are.
    """
    images, paths = np.array(images_m, float), np.array(paths_m)
    slack, dimensions = slack_m(layout, echoes), layout.dimensions
    identity, unknowns = np.eye(len(images)), len(images) * dimensions
    prior, most_m = np.eye(unknowns) / layout.reach_m**2, 0.5 * echoes.width_m
    free_m = max(most_m, 3 * slack)
    strays = (paths - layout.paths_m(images)).T[..., None]
    amplitudes, alone, information, pull = _measure(echoes, paths)
    for _ in range(MAX_ITERATIONS):
        loosened = np.linalg.inv(identity + slack**2 * information)
        weights, pull = loosened @ information, loosened @ (pull + information @ strays)

        # Shaped (receivers, images, unknowns): each path moves with its own image alone.
        slopes = layout.slopes(images).swapaxes(0, 1)[:, :, None] * identity[..., None]
        slopes = slopes.reshape(-1, len(images), unknowns)
        slopes[:, :pinned] = 0
        rows = slopes.reshape(-1, unknowns).T
        normal = rows @ (weights @ slopes).reshape(-1, unknowns) + prior
        moves = np.linalg.solve(normal, rows @ pull.ravel())
        changes = slopes @ moves[:, None]
        # A path that moved over half a pulse would leave its peak. An image may, within the slack.
        caution = free_m / abs(changes).max(axis=0, initial=free_m)
        images[:, :dimensions] += caution * moves.reshape(-1, dimensions)
        steps = caution * (changes + slack**2 * (pull - weights @ changes) - strays)
        paths += steps[..., 0].T.clip(-most_m, most_m)
        strays = (paths - layout.paths_m(images)).T[..., None]
        if abs(steps).max() < SETTLED * echoes.width_m:
            break
        amplitudes, alone, information, pull = _measure(echoes, paths)

    power = abs(alone.T) ** 2
    evidence = evidence_for(echoes, power, strays[..., 0].T, slack)
    # Differences only approximate the kernel's slopes, which can make the information negative.
    sizes, axes = np.linalg.eigh(information)
    variance = (axes**2 / (sizes.clip(0) + (10 * echoes.width_m) ** -2)[:, None]).sum(axis=2)
    arrivals = map(Arrival, paths, amplitudes.T, strict=True)
    return list(map(Fit, images, arrivals, evidence, power, variance.T, strict=True))


def _measure(echoes: Echoes, paths_m: Floats) -> tuple[Complexes, Complexes, Floats, Floats]:
    """For paths (arrivals, receivers), and with the receiver as each result's first axis:

    the amplitudes; the output at each path with only the other arrivals taken out; the Fisher
    information on the paths (arrivals, arrivals); and the log-likelihood's gradient (arrivals, 1).
    """
    step_m, (arrivals, receivers) = echoes.step_m, paths_m.shape
    nudges_m = np.array([-step_m, 0, step_m, *(echoes.width_m * flank for flank in FLANKS)])
    nudged_m = paths_m + nudges_m[:, None, None]
    outputs = echoes.at(nudged_m).mT[..., None]
    kernels = echoes.kernel_at(nudged_m.mT[..., None] - paths_m.T[:, None])
    output, early, overlap, late = outputs[1], kernels[0], kernels[1], kernels[2]
    slope, curve = (late - early) / (2 * step_m), (2 * overlap - early - late) / step_m**2

    # A weak prior keeps two arrivals that coincide from cancelling at great strength.
    prior = 0.2 / ((abs(output) ** 2).sum(axis=0) / receivers + 1) + 1e-3
    inverse = np.linalg.inv(overlap + prior * np.eye(arrivals))
    amplitudes = inverse @ output
    left = outputs - kernels @ amplitudes
    # Whatever is unexplained beside an arrival is noise to it, and weakens that receiver's say.
    unexplained = (abs(left[3:]) ** 2).sum(axis=0) / len(FLANKS)
    noise = np.sqrt(np.maximum(unexplained / 2, 1))
    scaled = amplitudes / noise
    curve -= slope @ inverse @ slope.conj().mT
    information = (scaled.conj() * curve * scaled.mT).real
    pull = (scaled.conj() * (left[2] - left[0])).real / (step_m * noise)
    return amplitudes[..., 0], (left[1] + amplitudes)[..., 0], information + information.mT, pull


def evidence_for(echoes: Echoes, power: Floats, strays_m: Floats, slack_m: float) -> Floats:
    freedom = np.log1p(2 * power * (slack_m / echoes.width_m) ** 2)
    return power - ((strays_m / slack_m) ** 2 + freedom) / 2
