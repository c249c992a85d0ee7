"""The loop that finds the walls: propose, refine, test, subtract."""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress, islice

import numpy as np

from hydrofix.core.arrays import Booleans, Floats, Integers
from hydrofix.fusion_center.boundaries import decoys
from hydrofix.fusion_center.boundaries.cells import ROWS, Cells
from hydrofix.fusion_center.boundaries.cotans import COLUMNS, Grid, Peak, peaks
from hydrofix.fusion_center.boundaries.echoes import Echoes
from hydrofix.fusion_center.boundaries.enclosure import Enclosure
from hydrofix.fusion_center.boundaries.fitting import Fit, fit_one, fit_together
from hydrofix.fusion_center.boundaries.judging import Judge
from hydrofix.fusion_center.boundaries.levels import folded, level_above
from hydrofix.fusion_center.boundaries.likelihood import Likelihood, likeliest
from hydrofix.fusion_center.boundaries.listening import Heard
from hydrofix.fusion_center.boundaries.shadows import Shadows
from hydrofix.fusion_center.boundaries.tangents import best_tangent

MAX_WALLS, MAX_IMAGES = 6, 24
PATIENCE = 5
"""How many pieces of clutter in a row end the search."""
FEW_RECEIVERS = 6
RIVALS = 6


class Search:
    def __init__(self, heard: Heard) -> None:
        layout = self._layout = heard.layout
        self._direct, self._left = heard.direct, heard.echoes
        self._whole = heard.echoes.copy()
        self._whole.put_back(heard.direct)
        self.grid = Grid(layout, layout.centre_m, layout.reach_m)
        self._cells = self.grid if layout.dimensions == 2 else Cells.in_every_direction(layout)
        self.judge = Judge(heard)
        self._fits: list[Fit] = []
        self._levels: list[Fit] = []
        self._are_walls: Booleans = np.zeros(0, bool)
        """Which of the fits are echoes, of one wall or of several."""
        self.is_crowded = False
        """Whether a wall was withheld, because overlapping echoes could have made it."""
        self._enclosure = Enclosure(layout, self._left, [])

    @cached_property
    def _shadows(self) -> Shadows:
        return Shadows(self._layout, self._left, self._direct)

    @cached_property
    def _lit(self) -> Echoes:
        return self._shadows.lit([fit.arrival for fit in self._fits])

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self._layout, folded(self._lit, self._direct, self._levels))

    @cached_property
    def likelihood_image(self) -> Floats:
        """Of upright walls, in what the images found so far leave unexplained."""
        return self._likelihood.totals(self.grid)

    def run(self, proposals: Iterable[Peak], most: int = MAX_IMAGES) -> list[Fit]:
        """Returns the walls.

        The proposals compete with the likeliest cells, since one is at times a wall's mirror image.
        """
        proposed = [_pixels_near(peak) for peak in proposals if self._cells is self.grid]
        walls = self._take_out_images(proposed, most)
        met_clutter = len(walls) < len(self._fits)
        if self._shadows.apply or not (met_clutter and any(map(self.judge.is_loud, walls))):
            return walls
        self._fits = walls  # so that each is judged against all that the walls leave
        self._refit(walls)
        sure = [
            wall
            for wall, refitted in zip(walls, self._fits, strict=True)
            if not self.judge.is_doubtful(refitted, self._left)
        ]
        self.is_crowded = len(sure) < len(walls)
        return sure

    def _take_out_images(self, proposed: list[Integers], most: int) -> list[Fit]:
        """The best first, until only noise or clutter is left. Returns those that are walls."""
        idle, reverberation, has_moved = 0, None, self._layout.moved_m is not None
        settled: list[Fit] = []
        were_walls = self._are_walls
        while len(self._fits) + len(self._levels) < most and idle < PATIENCE:
            fit = self._among_peaks() or self._among_cells(proposed)
            if fit is None:
                break
            floors = self._shadows.floors(fit.arrival.paths_m, [one.arrival for one in self._fits])
            if not self.judge.stands_out(fit, self._left, floors):
                break
            level = self._level_for(fit)
            is_echo = self._is_echo(level or fit)
            idle = 0 if is_echo else idle + 1
            # Clutter too must go, before anything weaker can be seen.
            (self._levels if level else self._fits).append(level or fit)
            is_wall = is_echo and not level and not self.judge.is_level(fit)
            self._refit([*self._enclosure.walls, *[fit] * is_wall])
            if is_echo or level:
                settled, were_walls = self._fits.copy(), self._are_walls
            if len(self._fits) == MAX_WALLS and has_moved:
                reverberation = self._lit

        # The last clutter is often a wall's own tail, and has pulled on its fit and its verdict.
        self._are_walls[: len(settled)] |= were_walls
        unexplained = self._shadows.lit([wall.arrival for wall in self._walls]).copy()
        for fit in compress(self._fits, np.logical_not(self._are_walls)):
            floors = self._shadows.floors(fit.arrival.paths_m)
            unexplained.put_back(fit.arrival._replace(amplitudes=fit.arrival.amplitudes / floors))
        kept = self.judge.despite_clicks(self._fits, unexplained) & self._are_walls
        if kept.any() and has_moved:
            least = decoys.least_merit(reverberation or self._lit, self._cells, self.judge)
            kept &= [self._merit(fit) >= least for fit in self._fits]
        walls = compress([*settled, *self._fits[len(settled) :]], kept)
        return Enclosure(self._layout, self._left, walls).without_ghosts(self._levels)

    @property
    def _walls(self) -> list[Fit]:
        return list(compress(self._fits, self._are_walls))

    def _among_peaks(self) -> Fit | None:
        layout = self._layout
        if layout.dimensions == 2 or layout.moved_m is not None:
            return None
        image_m = best_tangent(layout, self._left, self._direct, self._enclosure)
        fit = None if image_m is None else fit_one(layout, self._left, image_m)
        return fit if fit and self._is_echo(fit) else None

    def _among_cells(self, proposed: list[Integers]) -> Fit | None:
        cells = self._cells
        totals = self.likelihood_image if cells is self.grid else self._likelihood.totals(cells)
        if self._enclosure.walls:
            reach_m = self._enclosure.reach_m(cells.normals) + cells.row_m / 2
            totals = totals * cells.within(reach_m)
        best = likeliest(totals, self._layout.dimensions)
        fit = self._fit_among(np.unique(np.concatenate([best, *proposed])))
        is_sparse = cells is self.grid and len(self._layout.receivers_m) <= FEW_RECEIVERS
        if not (fit and is_sparse and self._is_echo(fit)):
            return fit
        # With few receivers, echoes of several walls can nearly fit one. A true fit is tighter.
        rivals = (
            self._fit_among(_pixels_near(peak)) for peak in islice(peaks(totals.clip(0)), RIVALS)
        )
        echoes = [fit, *(rival for rival in rivals if rival and self._is_echo(rival))]
        return min(echoes, key=lambda one: np.log(one.variance_m2).sum())

    def _fit_among(self, places: Integers) -> Fit | None:
        """None if these cells plainly hold only noise."""
        # Votes that are pooled with a level's copies no longer bound an echo's own magnitudes.
        least = 0 if self._levels else self.judge.threshold
        start_m = self._likelihood.zoom(places, self._cells, self._enclosure, least)
        return None if start_m is None else fit_one(self._layout, self._left, start_m)

    def _level_for(self, fit: Fit) -> Fit | None:
        """An echo of the surface or the bottom that stands out more, unless shadows hide those."""
        if self._layout.dimensions == 3 or self._shadows.apply or not self.judge.is_loud(fit):
            return None
        return level_above(fit, self._layout, self._left, self._likelihood)

    def _is_echo(self, fit: Fit) -> bool:
        found = (one.arrival for one in (*self._levels, *self._fits))
        stronger = [one for one in found if one.magnitude > fit.arrival.magnitude]
        floors = self._shadows.floors(fit.arrival.paths_m)
        return self.judge.is_echo(fit, self._left, [self._direct, *stronger], floors)

    def _merit(self, fit: Fit) -> float:
        return self.judge.merit(fit, self._left, self._shadows.floors(fit.arrival.paths_m))

    def _refit(self, known: list[Fit]) -> None:
        """Fit all the images again together, and take them and what the known walls explain out."""
        layout, found, pinned = self._layout, [*self._levels, *self._fits], 1 + len(self._levels)
        images_m = [layout.emitter_m, *(fit.image_m for fit in found)]
        paths_m = [self._direct.paths_m, *(fit.arrival.paths_m for fit in found)]
        # Echoes of echoes go first, or they would pull on the walls' that they overlap.
        self._left = self._whole.copy()
        if known and len(known) + len(self._levels) > 1 and any(map(self.judge.is_loud, known)):
            later_m = Enclosure(layout, self._left, known).later_paths_m(self._levels)
            self._left.take_out_beside(later_m, np.array(paths_m), self.judge.slack_m)
        fits = fit_together(layout, self._left, images_m, paths_m, pinned)
        for fit in fits:
            self._left.subtract(fit.arrival)
        self._levels, self._fits = fits[1:pinned], fits[pinned:]
        for stale in ("_shadows", "_lit", "_likelihood", "likelihood_image"):
            vars(self).pop(stale, None)
        self._are_walls = np.array(
            [self._is_echo(fit) and not self.judge.is_level(fit) for fit in self._fits], bool
        )
        self._enclosure = Enclosure(layout, self._left, self._walls)


def _pixels_near(peak: Peak) -> Integers:
    """As places in a flattened image."""
    rows = np.arange(max(round(peak.row) - 2, 0), min(round(peak.row) + 3, ROWS))
    columns = (round(peak.column) + np.arange(-7, 8)) % COLUMNS
    return np.ravel(rows[:, None] * COLUMNS + columns)
