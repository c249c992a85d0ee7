"""Each node's level as a function of the vessel's place, fitted to a survey.

    level = a + b · log(range from the node) + a smooth residual

The residual is a Gaussian process, whose reach and weight are those that best predict spells of
the survey that were left out. Whether a node hears the vessel at all is mapped in the same way.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist

from hydrofix.core.arrays import Floats, Integers
from hydrofix.core.geometry import radius_m
from hydrofix.models.tracker.survey import Survey

CELLS = 64
EXTENT = 1.2
"""Half the side of the tabulated square, in radii of the area."""
MAX_PLACES = 500
FOLDS = 8
REACHES = (0.1, 0.2, 0.4, 0.8)
"""Of the residual, in radii of the area."""
WEIGHTS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
"""The residual's variance, over that of what no map can hold."""
NEAR = 0.08
"""In radii. Closer to a node than this, its level stops rising."""
LAW_VARIANCE = 100.0


class Atlas(NamedTuple):
    """The level map at the places where a vessel may be. Tables are (places, nodes)."""

    places_m: Floats
    log_prior: Floats
    level_db: Floats
    """With a last axis of seven bands."""
    heard: Floats
    steady_db: float
    """The error of the map, which no mean removes."""
    jitter_db: float
    loudness_prior: float
    """The vessel is as loud as the survey's, with the weight of this many nodes."""


class Places(NamedTuple):
    """The survey's rows, averaged over each spell that it spent in one small cell."""

    of_row: Integers
    position: Floats
    fold: Integers
    values: Floats
    """(places, nodes, columns), NaN where never heard."""


class Fitted(NamedTuple):
    mean: Floats
    """(cells², columns)"""
    doubt: Floats
    """(cells²,): the variance of the mean, over that of what no map can hold."""
    misses: Floats
    """(places, columns): of each place by a map without its fold, over their expected size."""
    error: float


@dataclass(frozen=True)
class LevelMap:
    centre_m: Floats
    scale_m: float
    nodes_m: Floats
    """Where the nodes are, or else where they seem to be."""
    table: Floats
    """(cells, cells, nodes, 9), over a square about the area.

    It holds seven levels, NaN for a band that the survey lacks, the chance of being heard, and the
    standard deviation of the map's own error, in units of `fine_db`.
    """
    slopes: Floats
    """Of the levels and of that chance, against log range."""
    gains_db: Floats
    """How much louder than the others each node is at a like range."""
    reach_m: float
    fine_db: Floats
    """(nodes, 7): the standard deviation of what belongs to a place, but is too fine to map."""
    fine_heard: Floats
    jitter_db: Floats
    """(rows, nodes, 7): how each row of the survey differed from its place's mean."""

    @classmethod
    def fit(cls, survey: Survey, area_m: Floats, nodes_m: Floats | None) -> Self:
        """The survey has a vessel in every row."""
        centre_m, scale_m = area_m.mean(axis=0), radius_m(area_m)
        position = (survey.position_m - centre_m) / scale_m
        heard = ~np.isnan(survey.levels_db[..., :1])
        values = np.concatenate([survey.levels_db, heard], axis=-1)
        places = _places(survey, position, values)
        nodes = _seeming_nodes(places) if nodes_m is None else (nodes_m - centre_m) / scale_m
        axis = np.linspace(-EXTENT, EXTENT, CELLS)
        grid = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)

        levels_db, chances = places.values[..., :-1], places.values[..., -1:]
        log_range = _log_range(places.position, nodes)
        slopes = _shared_slopes(log_range, places.values)
        reach, level_maps = _best_maps(places, levels_db, nodes, slopes[:-1], grid)
        _, heard_maps = _best_maps(places, chances, nodes, slopes[-1:], grid)
        maps = list(zip(level_maps, heard_maps, strict=True))
        columns = [np.c_[level.mean, chance.mean, np.sqrt(level.doubt)] for level, chance in maps]
        table = np.stack(columns, axis=1)
        gains_db = np.ma.masked_invalid(levels_db[..., 0] - slopes[0] * log_range).mean(axis=0)
        jitter = _jitter(values, places)
        missed = np.array([np.r_[_rms(db.misses), _rms(chance.misses)] for db, chance in maps])
        # A place's mean still holds some jitter, which must not be counted twice.
        held = _rms(jitter) ** 2 * (1 / np.bincount(places.of_row)).mean()
        variance = (missed**2 - held).clip(missed**2 / 4)
        fine = np.sqrt(variance, dtype=np.float32)
        return cls(
            centre_m,
            scale_m,
            centre_m + scale_m * nodes,
            table.astype(np.float32).reshape(CELLS, CELLS, len(nodes), -1),
            slopes,
            (gains_db - gains_db.mean()).filled(0),
            reach * scale_m,
            fine[:, :-1],
            fine[:, -1],
            jitter[..., :-1],
        )

    @property
    def heard_per_db(self) -> float:
        """How the chance of being heard rises with the level."""
        return float(np.clip(self.slopes[-1] / min(self.slopes[0], -1), 0, 0.1))

    def at(self, position_m: Floats) -> tuple[Floats, Floats, Floats]:
        """At positions (steps, 2): levels (steps, nodes, 7), chances of being heard, and doubts."""
        wanted = (position_m - self.centre_m) / self.scale_m
        near = wanted.clip(-EXTENT, EXTENT - 1e-6)
        cell, beyond = np.divmod((near / EXTENT + 1) * ((CELLS - 1) / 2), 1)
        (x, y), (east, north) = cell.astype(int).T, beyond.astype(np.float32).T[..., None, None]
        table = self.table
        south_row = table[x, y] + east * (table[x + 1, y] - table[x, y])
        north_row = table[x, y + 1] + east * (table[x + 1, y + 1] - table[x, y + 1])
        values = south_row + north * (north_row - south_row)
        if (near != wanted).any():  # beyond the table, only the range law is left
            nodes = (self.nodes_m - self.centre_m) / self.scale_m
            farther = _log_range(wanted, nodes) - _log_range(near, nodes)
            values[..., :-1] += farther[..., None] * self.slopes
        return values[..., :-2], values[..., -2], values[..., -1]


def _places(survey: Survey, position: Floats, values: Floats) -> Places:
    fold, cell = survey.spells(2 * FOLDS) % FOLDS, 0.03
    while True:
        keys = np.c_[np.floor(position / cell), fold]
        kept, of_row = np.unique(keys, axis=0, return_inverse=True)
        if len(kept) <= MAX_PLACES:
            break
        cell *= 1.2

    def means(rows: Floats) -> Floats:
        total, count = np.zeros((2, len(kept), *rows.shape[1:]))
        np.add.at(total, of_row, np.nan_to_num(rows))
        np.add.at(count, of_row, ~np.isnan(rows))
        return np.asarray(total / np.where(count, count, np.nan))

    return Places(of_row, means(position), kept[:, 2].astype(int), means(values))


def _jitter(values: Floats, places: Places) -> Floats:
    """A row that was alone in its place, or not heard, borrows another row's."""
    counts = np.bincount(places.of_row)[places.of_row, None, None]
    jitter = values - places.values[places.of_row]
    jitter *= np.sqrt(counts / np.where(counts > 1, counts - 1, np.nan))
    for column in jitter.reshape(len(jitter), -1).T:
        lacking = np.isnan(column)
        column[lacking] = np.resize(column[~lacking], lacking.sum())
    return np.asarray(jitter, np.float32)


def _log_range(position: Floats, nodes: Floats) -> Floats:
    return np.log(np.hypot(cdist(position, nodes), NEAR))


def _seeming_nodes(places: Places) -> Floats:
    """For each node, the point from which its level best falls with range."""
    axis = np.linspace(-1.3, 1.3, 53)
    candidates = np.array(list(itertools.product(axis, axis)))
    log_range = _log_range(places.position, candidates)
    log_range -= log_range.mean(axis=0)
    level_db = places.values[..., 0]
    level_db = np.where(np.isnan(level_db), np.nanmin(level_db), level_db)
    agreement = (level_db - level_db.mean(axis=0)).T @ log_range / np.linalg.norm(log_range, axis=0)
    return np.asarray(candidates[agreement.argmin(axis=1)])


def _best_maps(
    places: Places, values: Floats, nodes: Floats, slope: Floats, grid: Floats
) -> tuple[float, list[Fitted]]:
    """The reach that serves the nodes best, and a map for each."""

    def fit(node: int, reach: float, weight: float, points: Floats) -> Fitted:
        return _fit_node(places, values[:, node], nodes[node], slope, reach, weight, points)

    # A map of a constant, such as always being heard, is the same whatever the choice.
    varied = np.flatnonzero(np.fmax.reduce(values[..., 0]) > np.fmin.reduce(values[..., 0]))
    judges = varied[:: len(varied) // 13 + 1].tolist()
    best = min(
        itertools.product(REACHES, WEIGHTS),
        key=lambda pair: sum(fit(node, pair[0], pair[1], grid[:0]).error for node in judges),
    )
    return best[0], [fit(node, *best, grid) for node in range(len(nodes))]


def _shared_slopes(log_range: Floats, values: Floats) -> Floats:
    """Of each column against log range, over all nodes. A node seen from one side leans on it."""
    known = ~np.isnan(values)
    ranges = log_range[..., None] * known
    ranges -= ranges.sum(axis=0) / np.maximum(known.sum(axis=0), 1) * known
    return np.nansum(ranges * values, (0, 1)) / ((ranges**2).sum((0, 1)) + 1e-9)


def _fit_node(
    places: Places,
    values: Floats,
    node: Floats,
    slope: Floats,
    reach: float,
    weight: float,
    points: Floats,
) -> Fitted:
    known = ~np.isnan(values[:, 0])
    if known.sum() < 2:
        nothing = np.full((len(points), values.shape[1]), np.nan)
        return Fitted(nothing, np.zeros(len(points)), np.zeros((1, values.shape[1])), 0)
    position, fold = places.position[known], places.fold[known]
    log_range, log_range_there = (_log_range(one, node[None]) for one in (position, points))
    excess = values[known] - slope * log_range
    has_column = ~np.isnan(excess).all(axis=0)
    offset = np.nanmean(np.where(has_column, excess, 0), axis=0)
    excess = np.nan_to_num(excess - offset)

    def kernel(others: Floats, their_log_range: Floats) -> Floats:
        apart = np.sqrt(3) * cdist(others, position) / reach
        law = LAW_VARIANCE + (their_log_range - log_range.mean()) * (log_range.T - log_range.mean())
        return np.asarray(weight * (1 + apart) * np.exp(-apart) + law)

    precision = np.linalg.inv(kernel(position, log_range) + np.eye(len(position)))
    pull, misses, error = precision @ excess, [], 0.0
    # What a map without one fold would miss by follows from the whole map's precision.
    for left_out in (fold == number for number in np.unique(fold)):
        spread = np.linalg.inv(precision[np.ix_(left_out, left_out)])
        miss = spread @ pull[left_out]
        misses.append(miss / np.sqrt(np.diag(spread))[:, None])
        error += float((miss**2).sum())

    across = kernel(points, log_range_there)
    prior = weight + LAW_VARIANCE + (log_range_there[:, 0] - log_range.mean()) ** 2
    doubt = np.maximum(prior - ((across @ precision) * across).sum(axis=1), 0)
    mean = offset + slope * log_range_there + across @ pull
    return Fitted(np.where(has_column, mean, np.nan), doubt, np.concatenate(misses), error)


def _rms(values: Floats) -> Floats:
    return np.sqrt((values**2).mean(axis=0))
