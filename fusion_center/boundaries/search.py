"""The loop that finds the emitter's images: propose, refine, test, subtract."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.fusion_center.boundaries.cotans import COLUMN_RAD, COLUMNS, ROWS, Grid, Peak, peaks
from hydrofix.fusion_center.boundaries.fitting import Fit, fit_one, fit_together
from hydrofix.fusion_center.boundaries.judging import Judge
from hydrofix.fusion_center.boundaries.likelihood import BEAM, Likelihood
from hydrofix.fusion_center.boundaries.listening import Heard

MAX_IMAGES = 40
PATIENCE = 5
"""How many pieces of clutter in a row end the search."""
FEW_RECEIVERS = 6
RIVALS = 6


class Search:
    def __init__(self, heard: Heard) -> None:
        self._layout, self._direct, self._left = heard.layout, heard.direct, heard.echoes
        self._whole = heard.echoes.copy()
        self._whole.put_back(heard.direct)
        self.grid = Grid(heard.layout, heard.layout.centre_m, heard.layout.reach_m)
        self.judge = Judge(heard)
        self._places = self.grid.places(self._left)
        self._fits: list[Fit] = []

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self._layout, self._left)

    @cached_property
    def likelihood_image(self) -> Floats:
        """Of what the images found so far leave unexplained."""
        return self._likelihood.image(self.grid, self._places)

    def run(self, proposals: Iterable[Peak], most: int = MAX_IMAGES) -> list[Fit]:
        """Take the best image among the proposals and the likeliest pixels, until noise is left.

        They compete because a proposal taken on trust is at times a wall's mirror image.
        """
        proposed, idle = [_pixels_near(peak) for peak in proposals], 0
        while len(self._fits) < most and idle < PATIENCE:
            likeliest = np.argpartition(-self.likelihood_image.ravel(), BEAM)[:BEAM]
            fit = self._best_of(self._fit_among(np.unique(np.concatenate([likeliest, *proposed]))))
            if not self.judge.stands_out(fit, self._left):
                break
            # Clutter too must go, before anything weaker can be seen.
            idle = 0 if self._is_echo(fit) else idle + 1
            self._refit(fit)

        echoes, unexplained = [], self._left.copy()
        for fit in self._fits:
            if self._is_echo(fit):
                echoes.append(fit)
            else:
                unexplained.put_back(fit.arrival)
        return self.judge.despite_clicks(echoes, unexplained)

    def _best_of(self, fit: Fit) -> Fit:
        """With few receivers, echoes of several walls can nearly fit one. A true fit is tighter."""
        if len(self._layout.receivers_m) > FEW_RECEIVERS or not self._is_echo(fit):
            return fit
        summits = islice(peaks(self.likelihood_image.clip(0)), RIVALS)
        rivals = (self._fit_among(_pixels_near(peak)) for peak in summits)
        return min([fit, *filter(self._is_echo, rivals)], key=lambda f: np.log(f.variance_m2).sum())

    def _fit_among(self, pixels: Integers) -> Fit:
        side_m = 2 * max(self.grid.row_m, self.grid.reach_m * COLUMN_RAD)
        start_m = self._likelihood.zoom(self.grid.images_m(*np.divmod(pixels, COLUMNS)), side_m)
        return fit_one(self._layout, self._left, start_m)

    def _is_echo(self, fit: Fit) -> bool:
        strength = abs(fit.arrival.amplitudes).mean()
        stronger = [f.arrival for f in self._fits if abs(f.arrival.amplitudes).mean() > strength]
        return self.judge.is_echo(fit, self._left, [self._direct, *stronger])

    def _refit(self, new: Fit) -> None:
        """Fit all the images again together, and take them out of the echoes."""
        images_m = [self._layout.emitter_m, *(fit.image_m for fit in (*self._fits, new))]
        paths_m = [self._direct.paths_m, *(fit.arrival.paths_m for fit in (*self._fits, new))]
        direct, *self._fits = fit_together(self._layout, self._whole, images_m, paths_m, pinned=1)
        self._left = self._whole.copy()
        for fit in (direct, *self._fits):
            self._left.subtract(fit.arrival)
        for stale in ("_likelihood", "likelihood_image"):
            vars(self).pop(stale, None)


def _pixels_near(peak: Peak) -> Integers:
    """As places in a flattened image."""
    rows = (round(peak.row) + np.arange(-2, 3)).clip(0, ROWS - 1)
    columns = (round(peak.column) + np.arange(-7, 8)) % COLUMNS
    return np.ravel(rows[:, None] * COLUMNS + columns)
