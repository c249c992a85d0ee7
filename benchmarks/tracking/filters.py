"""Stone Soup's unscented and particle filters, on any law of level against position.

Both move at nearly constant velocity, and start from the posterior of their first measurement.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from stonesoup.base import Property
from stonesoup.models.measurement.nonlinear import NonLinearGaussianMeasurement
from stonesoup.models.transition.linear import (
    CombinedLinearGaussianTransitionModel,
    ConstantVelocity,
)
from stonesoup.predictor.kalman import KalmanPredictor
from stonesoup.predictor.particle import ParticlePredictor
from stonesoup.resampler.particle import ESSResampler
from stonesoup.types.array import StateVectors
from stonesoup.types.detection import Detection
from stonesoup.types.hypothesis import SingleHypothesis
from stonesoup.types.state import GaussianState, ParticleState
from stonesoup.updater.kalman import UnscentedKalmanUpdater
from stonesoup.updater.particle import ParticleUpdater

from hydrofix.core.arrays import Floats

PARTICLES = 1500


class Law(ABC):
    """What is measured, as a vector, of a vessel at places (n, 2)."""

    step_s: float
    speed_mps: float
    """Typical, along one axis."""
    starts_m: Floats
    """Many places where a track might start."""

    @abstractmethod
    def expected(self, places_m: Floats) -> Floats: ...

    @abstractmethod
    def variances(self, place_m: Floats) -> Floats: ...

    @abstractmethod
    def log_likelihood(self, measured: Floats, places_m: Floats) -> Floats: ...


class Tuning(NamedTuple):
    acceleration: float
    """The process noise's spectral density, in m²/s³."""
    temperature: float
    """A measurement counts for this many times less, since neighbouring ones share their errors."""


class LevelModel(NonLinearGaussianMeasurement):
    law: Law = Property()
    temperature: float = Property()

    @property
    def ndim_meas(self) -> int:
        return len(self.noise_covar)

    def function(self, state, noise=False, **_):
        return StateVectors(self.law.expected(_places_m(state)).T)

    def logpdf(self, detection, state, **_):
        measured = np.asarray(detection.state_vector)[:, 0]
        return self.law.log_likelihood(measured, _places_m(state)) / self.temperature


def particle_filter(law: Law, tuning: Tuning, measurements: Floats) -> Floats:
    """A position for each measurement."""
    np.random.seed(0)  # Stone Soup draws from numpy's global generator
    particles = _first_particles(law, tuning, measurements[0])
    state = ParticleState(
        StateVectors(particles), log_weight=np.full(PARTICLES, -np.log(PARTICLES)), timestamp=_at(0)
    )
    model = LevelModel(4, (0, 2), np.eye(1), law=law, temperature=tuning.temperature)
    updater = ParticleUpdater(model, ESSResampler())
    return _follow(
        law, state, ParticlePredictor(_motion(tuning)), updater, lambda _: model, measurements
    )


def unscented_filter(law: Law, tuning: Tuning, measurements: Floats) -> Floats:
    np.random.seed(0)
    particles = _first_particles(law, tuning, measurements[0])
    state = GaussianState(particles.mean(axis=1), np.cov(particles), _at(0))

    def model_at(prediction) -> LevelModel:
        noise = np.diag(law.variances(_places_m(prediction)[0]) * tuning.temperature)
        return LevelModel(4, (0, 2), noise, law=law, temperature=tuning.temperature)

    updater = UnscentedKalmanUpdater(None, alpha=1, kappa=0)
    return _follow(law, state, KalmanPredictor(_motion(tuning)), updater, model_at, measurements)


FILTERS = {"unscented": unscented_filter, "particle": particle_filter}


def tuned(
    error_of: Callable[[Tuning], float],
    accelerations: Sequence[float],
    temperatures: Iterable[float],
) -> Tuning:
    """The best temperature at the middle acceleration, then the best of each in turn."""
    errors: dict[Tuning, float] = {}
    best = Tuning(accelerations[len(accelerations) // 2], 1)
    for key, values in itertools.islice(
        itertools.cycle([("temperature", temperatures), ("acceleration", accelerations)]), 3
    ):
        for tuning in (best._replace(**{key: value}) for value in values):
            if tuning not in errors:
                errors[tuning] = error_of(tuning)
        best = min(errors, key=errors.get)
    return best


def _follow(
    law: Law, state, predictor, updater, model_at: Callable, measurements: Floats
) -> Floats:
    found = [np.asarray(state.mean)[::2, 0]]
    for step, measured in enumerate(measurements[1:], start=1):
        time = _at(step * law.step_s)
        prediction = predictor.predict(state, timestamp=time)
        detection = Detection(measured, time, measurement_model=model_at(prediction))
        state = updater.update(SingleHypothesis(prediction, detection))
        found.append(np.asarray(state.mean)[::2, 0])
    return np.array(found, float)


def _first_particles(law: Law, tuning: Tuning, measured: Floats) -> Floats:
    """East, its speed, north and its speed: (4, particles)."""
    weights = softmax(law.log_likelihood(measured, law.starts_m) / tuning.temperature)
    particles = np.random.normal(0, law.speed_mps, (4, PARTICLES))
    spacing_m = np.ptp(law.starts_m) / np.sqrt(len(law.starts_m))
    particles[::2] = law.starts_m[np.random.choice(len(weights), PARTICLES, p=weights)].T
    particles[::2] += np.random.normal(0, spacing_m, (2, PARTICLES))
    return particles


def _motion(tuning: Tuning) -> CombinedLinearGaussianTransitionModel:
    return CombinedLinearGaussianTransitionModel([ConstantVelocity(tuning.acceleration)] * 2)


def _places_m(state) -> Floats:
    return np.asarray(state.state_vector, float)[::2].T


def _at(time_s: float) -> datetime:
    return datetime.fromtimestamp(time_s, UTC)
