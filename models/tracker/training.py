"""Training a site's tracker, from the simulator or from a survey, to its ONNX file."""

import hashlib
import itertools
import math
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import Contract
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.fusion_center.tracking.model import Model, load_model
from hydrofix.models.fitting import Checkpoint, Report, fit, prepare
from hydrofix.models.tracker.assessment import Trial, try_out
from hydrofix.models.tracker.contracts import ambient_db, simulated_contract, surveyed_contract
from hydrofix.models.tracker.episode_maker import EpisodeMaker
from hydrofix.models.tracker.episodes import Episodes, median_over
from hydrofix.models.tracker.error_map import draw_error_map, error_map_path
from hydrofix.models.tracker.export import export, load_weights
from hydrofix.models.tracker.learning import WindowLoss, lanes_for, windows
from hydrofix.models.tracker.map_guess import KEPT
from hydrofix.models.tracker.network import Setting, TrackerNetwork
from hydrofix.models.tracker.simulated import SimulatedEpisodes
from hydrofix.models.tracker.survey import Survey
from hydrofix.models.tracker.surveyed import SurveyedEpisodes, as_episodes
from hydrofix.models.tracker.training_set import check_size, draw_seas

LEARNING_RATE = 6e-3
FINE_TUNING_RATE = 5e-4
UPDATES_PER_SEA = 20
TRIAL_STEPS = 128
LEANS = [(0, 0.0), *itertools.product(range(len(KEPT)), (0.5, 0.9))]
SPELLS = 15
HELD_OUT_SPELLS = (2, 7, 12)


@dataclass(frozen=True)
class Run:
    """An interrupted run resumes when it is started again with the same arguments."""

    site: Site
    path: Path
    updates: int
    seed: int
    report: Report

    def from_simulation(self) -> Contract:
        site = self.site
        check_size(site)
        contract = simulated_contract(site)
        count = min(max(self.updates // UPDATES_PER_SEA, 4), 800)
        counts, done = (count, count // 8 + 2, count // 8 + 2), itertools.count(1)

        def report_sea() -> None:
            self.report("Simulating seas", next(done), sum(counts))

        rng = np.random.default_rng([self.seed, 0])
        for_learning, for_sizing, for_scoring = (
            draw_seas(site, some, rng, report_sea) for some in counts
        )
        prepare(self.seed)
        network = TrackerNetwork(site, _simulated_setting(site, contract))
        sizing = self._batches(SimulatedEpisodes(site, for_sizing, rng))
        learning = SimulatedEpisodes(site, for_learning, rng)
        updates = self._fit("Training", network, learning, self.updates, contract, sizing[:2])

        sized = try_out(network, contract, sizing)
        scale = sized.covariance_scale
        threshold = sized.presence_threshold(contract.presence_threshold)
        contract = contract.model_copy(update={"presence_threshold": threshold})
        makers = (SimulatedEpisodes(site, for_scoring, rng, stated) for stated in (True, False))
        stated, varied = (try_out(network, contract, self._batches(maker)) for maker in makers)
        scores = varied.scores(scale)
        scores["as_described_error_m"] = stated.scores(scale)["median_error_m"]
        training = {"updates": updates, "seas": count}
        trials = {"The site as described": stated, "Other seas, gain errors and faults": varied}
        return self._finish(network, contract, scale, scores, training, trials)

    def from_survey(self, survey: Survey, fine_tune: bool) -> Contract:
        """Learn without three spells of the survey, score on those, and then learn from it all."""
        site, rng = self.site, np.random.default_rng([self.seed, 0])
        check_size(site)
        contract = surveyed_contract(site, survey)
        if fine_tune:
            parent = self._parent()
            inherited = {"coverage_m": parent.contract.coverage_m, "training": {"fine_tuned": True}}
            contract = contract.model_copy(update=inherited)
        held_out = np.isin(survey.spells(SPELLS), HELD_OUT_SPELLS)
        part = SurveyedEpisodes(site, survey.rows(~held_out), contract, rng)
        whole = SurveyedEpisodes(site, survey, contract, rng)
        unseen = list(as_episodes(survey.rows(held_out), contract))
        prepare(self.seed)
        if fine_tune:
            network = TrackerNetwork(site, _simulated_setting(site, contract, part.map.gains_db))
            load_weights(network, parent.path)
        else:
            network = TrackerNetwork(site, _surveyed_setting(site, survey, part, contract))
        digest = hashlib.sha256(survey.levels_db.tobytes() + survey.position_m.tobytes())
        source = f"{digest.hexdigest()}{fine_tune}"

        most = math.ceil(self.updates * 2 / 5)
        first = self._fit("Training", network, part, most, contract, unseen, source)
        can_lean = part.shows_movement and not fine_tune
        lean, trial = _best_lean(network, contract, unseen, LEANS if can_lean else LEANS[:1])
        if not fine_tune:
            network.remap(whole.atlas())
        second = self._fit(
            "Training on the whole survey", network, whole, first * 3 // 2, contract, (), source
        )
        mapped = try_out(network, contract, self._batches(whole))
        network.lean = lean
        # A short survey can pass by luck, so the ellipse is never tighter than its map allows.
        scale = max(trial.covariance_scale, mapped.covariance_scale)
        training = {"updates": first + second, "survey_rows": len(survey.time_s)}
        trials = {"Tracks through the level map": mapped, "Spells of the survey left out": trial}
        scores = trial.scores(scale)
        scores.pop("inside_95_ellipse", None)  # these very rows sized the ellipse
        with suppress(UserError, shutil.SameFileError):
            if not (replaced := load_model(site)).contract.measured:
                shutil.copyfile(replaced.path, self._simulated_path)
        return self._finish(network, contract, scale, scores, training, trials)

    @property
    def _simulated_path(self) -> Path:
        """Where the simulated model is kept, for fine-tuning, once a survey's has replaced it."""
        return self.path.with_suffix(".simulated.onnx")

    def _parent(self) -> Model:
        model = load_model(self.site)
        if model.contract.measured and self._simulated_path.exists():
            model = load_model(self.site.with_models(self._simulated_path))
        if model.contract.measured or tuple(model.contract.nodes_m) != self.site.node_ids:
            raise UserError(
                f"--fine-tune starts from a simulated model of just these nodes, which "
                f"{model.path} is not. Run `hydrofix train` with no measurements first, or name "
                "one with --model."
            )
        return model

    def _batches(self, maker: EpisodeMaker) -> list[Episodes]:
        count = min(self.updates // 100 + 1, 24)
        return [maker.make(lanes_for(maker.nodes), TRIAL_STEPS) for _ in range(count)]

    def _fit(
        self,
        stage: str,
        network: TrackerNetwork,
        maker: EpisodeMaker,
        updates: int,
        contract: Contract,
        unseen: Sequence[Episodes],
        source: str = "",
    ) -> int:
        """With nothing `unseen` it is a survey's second pass, with its own seed and checkpoint."""
        passes_before = 0 if unseen else 1
        site = self.site.model_dump_json(exclude={"name", "network"})
        recipe = f"{site} {self.updates} {self.seed} {version('hydrofix')} {source}"
        return fit(
            network,
            partial(windows, maker, self.seed + passes_before),
            WindowLoss(network),
            updates,
            Checkpoint(self._checkpoints[passes_before], recipe),
            lambda _, done, total: self.report(stage, done, total),
            (lambda: float(try_out(network, contract, unseen).loss.mean())) if unseen else None,
            FINE_TUNING_RATE if contract.training.get("fine_tuned") else LEARNING_RATE,
        )

    @property
    def _checkpoints(self) -> list[Path]:
        return [self.path.with_suffix(suffix) for suffix in (".checkpoint", ".2.checkpoint")]

    def _finish(
        self,
        network: TrackerNetwork,
        contract: Contract,
        covariance_scale: float,
        scores: dict[str, float],
        training: dict[str, int],
        trials: dict[str, Trial],
    ) -> Contract:
        """Write the model and its error map."""
        recipe = contract.training | training | {"seed": self.seed, "hydrofix": version("hydrofix")}
        contract = contract.model_copy(update={"scores": scores, "training": recipe})
        depth = bool(self.site.target.depth_range_m) and not contract.measured
        export(network, covariance_scale, depth, contract, self.path)
        draw_error_map(contract, trials, error_map_path(self.path))
        for checkpoint in self._checkpoints:
            checkpoint.unlink(missing_ok=True)
        return contract


def _best_lean(
    network: TrackerNetwork,
    contract: Contract,
    unseen: Sequence[Episodes],
    leans: Sequence[tuple[int, float]],
) -> tuple[tuple[int, float], Trial]:
    """The network knows only made-up tracks. Real rows show if the map's own guess does better."""
    trials = {}
    for lean in leans:
        network.lean = lean
        trials[lean] = try_out(network, contract, unseen)
    network.lean = leans[0]
    return min(trials.items(), key=lambda tried: tried[1].typical_error_m)


def _simulated_setting(site: Site, contract: Contract, gains_db: Floats | None = None) -> Setting:
    offsets_db = np.zeros(len(site.nodes)) if gains_db is None else gains_db
    reference_db = ambient_db(site) + offsets_db[:, None]
    return Setting(
        site.positions_m[:, :2], np.array(contract.coverage_m), reference_db, site.tracker.step_s
    )


def _surveyed_setting(
    site: Site, survey: Survey, episodes: SurveyedEpisodes, contract: Contract
) -> Setting:
    typical_db = np.nan_to_num(median_over(survey.levels_db, (0, 1)))
    intervals_s, _ = survey.intervals_s(site.tracker.step_s, contract.longest_pause_s)
    return Setting(
        episodes.map.nodes_m,
        np.array(contract.coverage_m),
        typical_db + episodes.map.gains_db[:, None],
        float(np.median(intervals_s)),
        episodes.atlas(),
    )
