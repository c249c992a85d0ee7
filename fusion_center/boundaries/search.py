"""The loop that finds the emitter's images: propose, refine, test, subtract."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from hydrofix.core.arrays import Floats, Integers
from hydrofix.fusion_center.boundaries.cotans import COLUMN_RAD, COLUMNS, ROWS, Grid, Peak
from hydrofix.fusion_center.boundaries.echoes import noise_power
from hydrofix.fusion_center.boundaries.fitting import Fit, fit_one, fit_together
from hydrofix.fusion_center.boundaries.likelihood import BEAM, Likelihood
from hydrofix.fusion_center.boundaries.listening import Heard
from hydrofix.fusion_center.boundaries.threshold import threshold

MAX_IMAGES = 40
EVENNESS = 0.7
"""The least (mean magnitude)² / mean power. A chance line through a few other echoes has less."""
LEAKAGE = 0.02
"""The share of an arrival's power that may be left beside it, as no waveform is known exactly."""
OVERLAP_WIDTHS = 5


class Search:
    def __init__(self, heard: Heard) -> None:
        self._layout, self._direct, self._left = heard.layout, heard.direct, heard.echoes
        self._whole = heard.echoes.copy()
        self._whole.put_back(heard.direct)
        self.grid = Grid(heard.layout, heard.layout.centre_m, heard.layout.reach_m)
        self._places = self.grid.places(self._left)
        self.threshold = threshold(self._layout, self._left)
        self._fits: list[Fit] = []

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self._layout, self._left)

    @cached_property
    def likelihood_image(self) -> Floats:
        """Of what the images found so far leave unexplained."""
        return self._likelihood.image(self.grid, self._places)

    def run(self, proposals: Iterable[Peak], most: int = MAX_IMAGES) -> list[Fit]:
        """Try each proposal, and then whatever is likeliest, until only noise is left."""
        down, across = np.mgrid[-3:4, -7:8].reshape(2, -1)
        for peak in proposals:
            self._try((round(peak.row) + down).clip(0, ROWS - 1), round(peak.column) + across)
        while len(self._fits) < most:
            best = np.argpartition(-self.likelihood_image.ravel(), BEAM)[:BEAM]
            if not self._try(*np.divmod(best, COLUMNS), even_if_uneven=True):
                break
        return [fit for fit in self._fits if self._is_strong(fit) and self._is_whole(fit)]

    def _try(self, rows: Integers, columns: Integers, even_if_uneven: bool = False) -> bool:
        """Keep the best image among these pixels out of the echoes, if it earns that."""
        side_m = 2 * max(self.grid.row_m, self.grid.reach_m * COLUMN_RAD)
        start_m = self._likelihood.zoom(self.grid.images_m(rows, columns), side_m)
        fit = fit_one(self._layout, self._left, start_m)
        # Loud clutter is no wall, but must go before anything weaker can be seen.
        if not (self._is_strong(fit) and (even_if_uneven or self._is_whole(fit))):
            return False
        self._refit([*self._fits, fit])
        return True

    def _refit(self, fits: list[Fit]) -> None:
        images_m = [self._layout.emitter_m, *(fit.image_m for fit in fits)]
        paths_m = [self._direct.paths_m, *(fit.arrival.paths_m for fit in fits)]
        direct, *self._fits = fit_together(self._layout, self._whole, images_m, paths_m, pinned=1)
        self._direct, self._left = direct.arrival, self._whole.copy()
        for fit in (direct, *self._fits):
            self._left.subtract(fit.arrival)
        for stale in ("_likelihood", "likelihood_image"):
            vars(self).pop(stale, None)

    def _is_strong(self, fit: Fit) -> bool:
        return bool(self._magnitudes(fit).sum() > self.threshold)

    def _is_whole(self, fit: Fit) -> bool:
        """Whether most receivers hear it, and it lies beyond them all."""
        magnitudes = self._magnitudes(fit)
        # A receiver that is very sure must not make the others seem deaf.
        magnitudes = np.minimum(magnitudes, 2.5 * np.sort(magnitudes)[len(magnitudes) // 3])
        even = magnitudes.mean() ** 2 >= EVENNESS * (magnitudes**2).mean()
        beyond = self._layout.paths_m(fit.image_m) > self._layout.direct_m
        return bool(even and magnitudes.sum() > self.threshold and beyond.all())

    def _magnitudes(self, fit: Fit) -> Floats:
        """Over the noise, the reverberation around the echo, and leakage from other arrivals."""
        paths_m, width_m = fit.arrival.paths_m, self._left.width_m
        around = self._left.at(paths_m + width_m * np.c_[np.arange(-60, 61, 1.5)])
        noise = np.full(len(paths_m), max(1.0, 0.8 * noise_power(around)))
        for other in (self._direct, *(one.arrival for one in self._fits if one is not fit)):
            apart = (paths_m - other.paths_m) / (OVERLAP_WIDTHS * width_m)
            noise += LEAKAGE * abs(other.amplitudes) ** 2 / (1 + apart**2) ** 2
        return np.asarray(np.sqrt(np.maximum(fit.evidence, 0) / noise))
