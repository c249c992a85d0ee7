"""All that a site's tracker learns from. It needs no torch."""

from collections.abc import Callable
from os import PathLike

import numpy as np

from hydrofix.core.contract import MAX_NODES, MIN_NODES
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import radius_m
from hydrofix.core.site import Site
from hydrofix.models.tracker.contracts import simulated_contract, surveyed_contract
from hydrofix.models.tracker.episode_maker import OUTSKIRTS, EpisodeMaker
from hydrofix.models.tracker.episodes import Episodes
from hydrofix.models.tracker.seas import Seas
from hydrofix.models.tracker.simulated import SimulatedEpisodes
from hydrofix.models.tracker.survey import read_survey
from hydrofix.models.tracker.surveyed import SurveyedEpisodes
from hydrofix.sim_bridge.routes import coverage_m


class TrainingSet:
    """The episodes that `hydrofix train` learns from, for a network of your own.

    They come from the simulator or, given measurements, from the level map of that survey.
    """

    def __init__(
        self,
        site: Site,
        *inputs: str | PathLike[str],
        truth: str | PathLike[str] | None = None,
        seed: int = 0,
        seas: int = 60,
    ) -> None:
        check_size(site)
        rng = np.random.default_rng([seed, 3])
        self._maker: EpisodeMaker
        if inputs or truth:
            survey = read_survey(site, inputs, truth)
            self.contract = surveyed_contract(site, survey)
            self._maker = SurveyedEpisodes(site, survey, self.contract, rng)
        else:
            self.contract = simulated_contract(site)
            self._maker = SimulatedEpisodes(site, draw_seas(site, seas, rng), rng)

    def draw(self, episodes: int, steps: int) -> Episodes:
        """Fresh ones at each call."""
        return self._maker.make(episodes, steps)


def check_size(site: Site) -> None:
    if not MIN_NODES <= len(site.nodes) <= MAX_NODES:
        raise UserError(
            f"A tracker takes {MIN_NODES} to {MAX_NODES} nodes, and this site has "
            f"{len(site.nodes)}. {'Add more' if len(site.nodes) < MIN_NODES else 'Split it'}."
        )


def draw_seas(
    site: Site, count: int, rng: np.random.Generator, report: Callable[[], None] = lambda: None
) -> Seas:
    polygon_m = coverage_m(site)
    beyond_m = np.linalg.norm(site.positions_m[:, :2] - polygon_m.mean(axis=0), axis=1).max()
    return Seas.draw(site, (OUTSKIRTS + 0.2) * radius_m(polygon_m) + beyond_m, count, rng, report)
