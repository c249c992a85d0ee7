"""Pings' audio to their walls. Files, arrays and the live network all come through here."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import soxr

from hydrofix.core.arrays import Floats
from hydrofix.core.blocks import MAX_RATE_HZ, Block
from hydrofix.core.site import Site
from hydrofix.core.times import format_time
from hydrofix.core.waveform import LEARNT, waveform
from hydrofix.fusion_center.boundaries.boundary import Boundary
from hydrofix.fusion_center.boundaries.cotans import Grid
from hydrofix.fusion_center.boundaries.describing import walls_among
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.fusion_center.boundaries.listening import Heard, fault_of, listen, require_enough
from hydrofix.fusion_center.boundaries.outcome import IMAGES, Outcome
from hydrofix.fusion_center.boundaries.search import Search
from hydrofix.fusion_center.boundaries.stacking import has_gone, stacked
from hydrofix.fusion_center.boundaries.traces import traces
from hydrofix.fusion_center.boundaries.unet import UNet, evidence, load_unet, sage_paths_m

GREYS = 16
"""Enough to look at, and compresses better than 256."""


@dataclass(frozen=True)
class Survey:
    boundaries: list[Boundary]
    ambiguous: list[tuple[Boundary, Boundary]]
    is_crowded: bool
    heard: Heard
    sage_m: Floats
    """SAGE's paths: (arrivals, channels)."""
    grid: Grid
    images: dict[str, Floats]
    """Of upright walls. Each is (rows, columns), mostly from 0 to 1."""

    def as_json(self, site: Site) -> dict[str, Any]:
        heard = self.heard
        fields = {
            "type": "boundaries",
            "boundaries": [boundary.as_json() for boundary in self.boundaries],
            "ambiguous": [[one.as_json() for one in pair] for pair in self.ambiguous],
            "crowded": self.is_crowded,
            "nodes": len(np.unique(heard.layout.receivers_m, axis=0)),
            "left_out": heard.left_out,
        }
        if heard.speed_error:
            fields["sound_speed_mps"] = round(site.sound_speed_mps * heard.speed_ratio, 1)
        if heard.layout.position_error_m > Layout.stated_error_m(site):
            fields["position_error_m"] = float(f"{heard.layout.position_error_m:.2g}")
        return fields

    def outcome(self, time_s: float, site: Site) -> Outcome:
        grid = {"centre_m": self.grid.origin_m.round(3).tolist(), "reach_m": self.grid.reach_m}
        message = self.as_json(site) | {"time": format_time(time_s), "grid": grid}
        message["emitter_m"] = self.heard.layout.emitter_m.tolist()
        pngs = {name: _png(image) for name, image in self.images.items()}
        echoes = traces(self.heard, site.node_ids, self.sage_m, self.boundaries)
        return Outcome(time_s, message, pngs, echoes)


class Sound(NamedTuple):
    """What to listen for."""

    waveform: Floats
    rate_hz: int


class Surveyor:
    def __init__(self, site: Site) -> None:
        self._site, self._unet = site, load_unet(site)
        self._layout = Layout.of(site) if site.required_ping.emitter_m else None
        self._learns = site.required_ping.waveform.lower() == LEARNT

    def sound_in(self, channels: Sequence[Block | None]) -> Sound:
        """The site's waveform, or the one learnt from these channels, at the fastest one's rate."""
        # A node too slow for the ping then lacks it, and does not spoil it for the rest.
        rate_hz = max((one.rate_hz for one in channels if one), default=MAX_RATE_HZ)
        if not self._learns:
            return Sound(waveform(self._site, rate_hz), rate_hz)
        from hydrofix.fusion_center.boundaries.direct_pulse import learn_waveform

        samples = [_samples_or_fault(one, rate_hz) for one in channels]
        require_enough(self._site.node_ids, samples)
        usable = [one for one in samples if not isinstance(one, str)]
        return Sound(learn_waveform(usable, rate_hz), rate_hz)

    def hear(
        self,
        channels: Sequence[Block | None],
        emit_s: float | None,
        emitter_m: Sequence[float] | None = None,
        sound: Sound | None = None,
    ) -> Heard:
        """A channel for each node. With no `emit_s`, each is timed by its direct arrival.

        Pings that are to be surveyed together must be heard with the same `sound`.
        """
        site = self._site
        layout = self._layout if self._layout and emitter_m is None else Layout.of(site, emitter_m)
        pulse, rate_hz = sound or self.sound_in(channels)
        samples = [_samples_or_fault(one, rate_hz) for one in channels]
        emitted_m = None
        if emit_s is not None and not self._learns:
            lead_s = [emit_s - one.start_s if one else 0 for one in channels]
            emitted_m = site.sound_speed_mps * np.array(lead_s)
        return listen(
            layout, site.node_ids, samples, pulse, site.sound_speed_mps / rate_hz, emitted_m
        )

    def survey(self, pings: Sequence[Heard]) -> Survey:
        return survey_heard(pings, self._unet)


def survey_heard(pings: Sequence[Heard], unet: UNet) -> Survey:
    heard = stacked(pings)
    search, sage_m = Search(heard), sage_paths_m(heard)
    images = evidence(sage_m, search)
    estimate = unet.estimate(images)
    fits = [fit for fit in search.run(unet.proposals(estimate)) if not has_gone(fit, pings)]
    named = dict(zip(IMAGES, [*images, estimate], strict=True))
    return Survey(*walls_among(fits, heard), search.is_crowded, heard, sage_m, search.grid, named)


def _samples_or_fault(channel: Block | None, rate_hz: int) -> Floats | str:
    if not channel:
        return "missing"
    samples: Floats = channel.samples[:, 0]
    if fault := fault_of(samples):
        return fault
    if channel.rate_hz != rate_hz:
        samples = soxr.resample(samples, channel.rate_hz, rate_hz)
    return samples


def _png(image: Floats) -> bytes:
    from PIL import Image

    greys = np.rint((image / image.max(initial=1)).clip(0) * (GREYS - 1)) * (255 // (GREYS - 1))
    Image.fromarray(greys.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
