"""Training a site's tracker from the simulator, from the first sea to the ONNX file."""

from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hydrofix.core.contract import Contract, site_values
from hydrofix.core.errors import UserError
from hydrofix.core.geometry import radius_m
from hydrofix.core.site import Site
from hydrofix.models.fitting import Checkpoint, Report, fit, prepare
from hydrofix.models.tracker.assessment import PRESENCE_THRESHOLD, try_out
from hydrofix.models.tracker.episodes import OUTSKIRTS, EpisodeMaker
from hydrofix.models.tracker.export import export
from hydrofix.models.tracker.learning import Loss, windows
from hydrofix.models.tracker.network import TrackerNetwork
from hydrofix.models.tracker.seas import DEPTH_SPREAD, Seas
from hydrofix.sim_bridge.routes import coverage_m

MAX_NODES = 64
UPDATES_PER_SEA = 40
DEAD_BELOW_NOISE_DB = 25
TRIAL_SHAPE = 32, 192
"""The episodes in a batch of a trial, and their steps."""


def train(site: Site, path: Path, updates: int, seed: int, report: Report) -> Contract:
    """An interrupted run resumes when it is started again with the same arguments."""
    if len(site.nodes) > MAX_NODES:
        raise UserError(
            f"A tracker takes at most {MAX_NODES} nodes, and this site has {len(site.nodes)}. "
            "Split it into smaller sites."
        )
    polygon_m = coverage_m(site.positions_m)
    prepare(seed)

    count = min(max(updates // UPDATES_PER_SEA, 4), 800)
    spare = count // 8 + 1
    seas = Seas.draw(
        site,
        (OUTSKIRTS + 1.2) * radius_m(polygon_m),
        count + 2 * spare,
        np.random.default_rng([seed, 0]),
        lambda done: report("Simulating seas", done, count + 2 * spare),
    )
    for_learning, *held_out = seas.split(count, count + spare)
    sizing, scoring = (
        EpisodeMaker(site, part, np.random.default_rng([seed, 2, number]))
        for number, part in enumerate(held_out)
    )
    network = TrackerNetwork(site, polygon_m, sizing.ambient_db)
    training = {"updates": updates, "seas": count, "seed": seed, "hydrofix": version("hydrofix")}
    recipe = site.model_dump_json(exclude={"name", "network"}) + str(training)
    checkpoint = Checkpoint(path.with_suffix(".checkpoint"), recipe)
    fit(
        network,
        partial(windows, site, for_learning, seed),
        Loss(network),
        updates,
        checkpoint,
        report,
    )

    batches = range(2 * spare)
    scale = try_out(network, (sizing.make(*TRIAL_SHAPE) for _ in batches)).covariance_scale
    trial = try_out(network, (scoring.make(*TRIAL_SHAPE) for _ in batches))
    contract = Contract(
        nodes_m=dict(zip(site.node_ids, site.positions_m.tolist(), strict=True)),
        node_tolerance_m=max(2 * site.position_error_m, 0.005 * network.radius_m),
        step_s=site.tracker.step_s,
        band_hz=site.band_hz,
        coverage_m=polygon_m.tolist(),
        conditions=_conditions(site),
        quietest_db=round(float(sizing.ambient_db[0]) - DEAD_BELOW_NOISE_DB, 1),
        presence_threshold=PRESENCE_THRESHOLD,
        widest_ellipse_m=0.75 * network.radius_m,
        training=training,
        scores=trial.scores(scale),
    )
    export(network, scale, contract, path)
    checkpoint.path.unlink()
    return contract


def _conditions(site: Site) -> dict[str, tuple[float, float]]:
    """The spans of site values for which `Seas` and `EpisodeMaker` prepare a model."""

    def around(key: str, below: float, above: float) -> tuple[str, tuple[float, float]]:
        values = site_values(site, key)
        return key, (round(min(values) - below, 6), round(max(values) + above, 6))

    tide_m, draught_m = DEPTH_SPREAD * site.sea.depth_m, site.target.depth_m
    slowest_mps, fastest_mps = site.target.speed_mps
    return dict(
        [
            around("sound_speed_mps", *[0.06 * site.sound_speed_mps] * 2),
            around("sea.depth_m", tide_m, tide_m),
            around("sea.spreading", 0.3, 0.3),
            around("sea.noise_db", 12, 20),
            around("target.depth_m", draught_m / 2, draught_m),
            around("target.speed_mps", slowest_mps, 0.2 * fastest_mps),
        ]
    )
