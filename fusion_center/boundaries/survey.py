"""One ping's audio to its walls. Files, arrays and the live network all come through here."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr

from hydrofix.core.arrays import Floats
from hydrofix.core.blocks import MAX_RATE_HZ, Block
from hydrofix.core.site import Site
from hydrofix.core.times import format_time
from hydrofix.core.waveform import waveform
from hydrofix.fusion_center.boundaries.boundary import Boundary, walls_among
from hydrofix.fusion_center.boundaries.cotans import Grid
from hydrofix.fusion_center.boundaries.layout import Layout
from hydrofix.fusion_center.boundaries.listening import Heard, fault_of, listen
from hydrofix.fusion_center.boundaries.outcome import IMAGES, Outcome
from hydrofix.fusion_center.boundaries.search import Search
from hydrofix.fusion_center.boundaries.traces import traces
from hydrofix.fusion_center.boundaries.unet import UNet, evidence, load_unet, sage_paths_m

GREYS = 16
"""Enough to look at, and compresses better than 256."""


@dataclass(frozen=True)
class Survey:
    boundaries: list[Boundary]
    heard: Heard
    sage_m: Floats
    """SAGE's paths: (arrivals, receivers)."""
    grid: Grid
    images: dict[str, Floats]
    """Each (rows, columns), mostly from 0 to 1."""

    def as_json(self) -> dict[str, Any]:
        return {
            "type": "boundaries",
            "boundaries": [boundary.as_json() for boundary in self.boundaries],
            "nodes": len(self.grid.layout.receivers_m),
            "left_out": self.heard.left_out,
        }

    def outcome(self, time_s: float, node_ids: Sequence[str]) -> Outcome:
        grid = {"centre_m": self.grid.origin_m.round(3).tolist(), "reach_m": self.grid.reach_m}
        message = self.as_json() | {"time": format_time(time_s), "grid": grid}
        pngs = {name: _png(image) for name, image in self.images.items()}
        echoes = traces(self.heard, node_ids, self.sage_m, self.boundaries)
        return Outcome(time_s, message, pngs, echoes)


class Surveyor:
    def __init__(self, site: Site) -> None:
        self._site, self._layout, self._unet = site, Layout.of(site), load_unet(site)

    def survey(self, channels: Sequence[Block | None], emit_s: float | None) -> Survey:
        """A channel for each node. With no `emit_s`, each is timed by its direct arrival."""
        site, layout = self._site, self._layout
        judged = [fault_of(one.samples[:, 0]) or one if one else "missing" for one in channels]
        # A node too slow for the ping then lacks it, and does not spoil it for the rest.
        rate_hz = max((one.rate_hz for one in channels if one), default=MAX_RATE_HZ)
        samples = [one if isinstance(one, str) else _at_rate(one, rate_hz) for one in judged]
        emitted_m = None
        if emit_s is not None:
            lead_s = [emit_s - one.start_s if one else 0 for one in channels]
            emitted_m = site.sound_speed_mps * np.array(lead_s)
        sound, metres_per_sample = waveform(site, rate_hz), site.sound_speed_mps / rate_hz
        heard = listen(layout, site.node_ids, samples, sound, metres_per_sample, emitted_m)
        return survey_heard(heard, self._unet)


def survey_heard(heard: Heard, unet: UNet) -> Survey:
    search, sage_m = Search(heard), sage_paths_m(heard)
    images = evidence(sage_m, search)
    estimate = unet.estimate(images)
    boundaries = walls_among(search.run(unet.proposals(estimate)), heard)
    named = dict(zip(IMAGES, [*images, estimate], strict=True))
    return Survey(boundaries, heard, sage_m, search.grid, named)


def _at_rate(channel: Block, rate_hz: int) -> Floats:
    samples: Floats = channel.samples[:, 0]
    if channel.rate_hz != rate_hz:
        samples = soxr.resample(samples, channel.rate_hz, rate_hz)
    return samples


def _png(image: Floats) -> bytes:
    from PIL import Image

    greys = np.rint((image / max(image.max(), 1)).clip(0) * (GREYS - 1)) * (255 // (GREYS - 1))
    Image.fromarray(greys.astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()
