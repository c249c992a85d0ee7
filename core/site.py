"""The site file: where the hydrophones are, and how the network around them is set up."""

import math
from collections import Counter
from datetime import tzinfo
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PrivateAttr, field_validator, model_validator

from hydrofix.core.arrays import Floats
from hydrofix.core.errors import UserError
from hydrofix.core.frames import DEFAULT_BAND_HZ, FRAMES_PER_SECOND, LOWEST_HZ, OCTAVE_EDGES_HZ
from hydrofix.core.geometry import LocalFrame, find_stray
from hydrofix.core.settings import (
    Latitude,
    Longitude,
    NotNegative,
    Positive,
    Settings,
    Span,
    read_settings,
)
from hydrofix.core.site_watch import Console, Output, Zone
from hydrofix.core.times import parse_zone

SITE_FILE = "site.toml"
MAX_SITE_NODES = 1000
LONGEST_PING_S = 2.0
USUAL_BATCH_S = 0.2

Port = Annotated[int, Field(ge=1, le=65535)]
Host = Annotated[str, Field(pattern=r"^[A-Za-z0-9._:-]+$")]


class Hydrophone(Settings):
    """The chain from pressure to samples."""

    sensitivity_db: float = Field(default=-180, ge=-260, le=-100)
    gain_db: float = Field(default=6, ge=-60, le=100)
    peak_volts: Positive = 1.0

    @property
    def full_scale_db(self) -> float:
        """The level, in dB re 1 µPa, of samples whose rms is 1."""
        return 20 * math.log10(self.peak_volts) - self.sensitivity_db - self.gain_db


class Node(Hydrophone):
    id: str
    position_m: tuple[float, float, float] | None = None
    lat: Latitude | None = None
    lon: Longitude | None = None
    depth_m: NotNegative | None = None
    trim_db: float = Field(default=0, ge=-60, le=60)
    """What `hydrofix calibrate` found. The tracker adds it, so nodes and stored levels stay raw."""

    @property
    def placed(self) -> bool:
        return self.position_m is not None or self.lat is not None

    @field_validator("id", mode="before")
    @classmethod
    def _usable_as_a_file_name(cls, value: object) -> str:
        text = str(value)
        if not (text[:1].isalnum() and all(c.isalnum() or c in "._-" for c in text)):
            raise ValueError("use letters, digits, '.', '_' and '-', starting with no punctuation")
        if len(text) > 40:
            raise ValueError("use at most 40 characters")
        return text

    @model_validator(mode="after")
    def _placed_once(self) -> Self:
        given = [value is not None for value in (self.lat, self.lon, self.depth_m)]
        if any(given) and not (all(given) and self.position_m is None):
            raise ValueError("give either position_m, or lat, lon and depth_m")
        return self


class Origin(Settings):
    lat: Latitude
    lon: Longitude


class Network(Settings):
    host: Host = "127.0.0.1"
    listen: Host = "127.0.0.1"
    port: Port = 5570
    encrypt: bool = True
    batch_s: float | None = Field(default=None, ge=0.04, le=1)
    feed_host: Host = "127.0.0.1"
    feed_port: Port = 5571
    bridge_host: Host = "127.0.0.1"
    bridge_port: Port = 5572
    console_host: Host = "127.0.0.1"
    console_port: Port | None = None


class Storage(Settings):
    features_days: int = Field(default=35, ge=1, le=100_000)
    results_days: int = Field(default=400, ge=1, le=100_000)
    max_gb: float = Field(default=16, ge=0.001)
    spool_mb: float = Field(default=256, ge=0.1)


class Tracking(Settings):
    model: Path | None = None
    step_s: float = 1.0
    lowest_hz: Literal[125, 250, 500] = 500
    features: Literal["power", "covariance"] = "power"
    coverage_m: (
        Annotated[list[tuple[float, float]], Field(min_length=3, max_length=1000)] | None
    ) = None

    @field_validator("step_s")
    @classmethod
    def _whole_frames(cls, step_s: float) -> float:
        frames = step_s * FRAMES_PER_SECOND
        if not 1 <= round(frames) <= FRAMES_PER_SECOND or abs(frames - round(frames)) > 1e-6:
            raise ValueError("use a multiple of 0.04 s, up to 1 s")
        return step_s

    @property
    def step_frames(self) -> int:
        return round(self.step_s * FRAMES_PER_SECOND)

    @property
    def first_band(self) -> int:
        """The index of the lowest octave to read, among levels that open with the energy."""
        return 1 + OCTAVE_EDGES_HZ.index(self.lowest_hz)


class Ping(Settings):
    """The projector, its waveform, and how far to look for walls."""

    emitter_m: tuple[float, float, float] | None = None
    waveform: str = "chirp"
    band_hz: Span = (10_000, 20_000)
    duration_s: float = Field(default=0.005, ge=0.0005, le=LONGEST_PING_S)
    emit_time_s: float | None = Field(default=None, ge=-1, le=3600)
    max_range_m: float = Field(default=10, gt=0, le=2000)
    dimensions: Literal[2, 3] = 2
    model: Path | None = None
    every_s: float | None = Field(default=None, ge=1)
    deadline_s: float = Field(default=10, ge=1, le=120)
    volume: float = Field(default=0.5, gt=0, le=1)
    level_db: float = Field(default=165, ge=0, le=260)

    @field_validator("band_hz")
    @classmethod
    def _wide_enough(cls, band_hz: tuple[float, float]) -> tuple[float, float]:
        if band_hz[1] - band_hz[0] < 100 or band_hz[1] > 380_000:
            raise ValueError("make it at least 100 Hz wide, and below 380 kHz")
        return band_hz


class Wall(Settings):
    """A plane to simulate, given as `hydrofix boundaries` would report it."""

    theta_deg: float
    range_m: float = Field(ge=0, le=1e7)
    elevation_deg: float = Field(default=0, ge=-90, le=90)

    @property
    def normal(self) -> Floats:
        azimuth_rad, elevation_rad = np.radians([self.theta_deg, self.elevation_deg])
        level = np.cos(elevation_rad) * np.array([np.cos(azimuth_rad), np.sin(azimuth_rad)])
        return np.append(level, np.sin(elevation_rad))


class Sea(Settings):
    """The water that the bridge simulates, and around which training varies."""

    depth_m: float = Field(default=15, gt=0, le=11_000)
    bottom_speed_mps: Positive = 1200
    bottom_density_kgpm3: Positive = 1800
    spreading: float = Field(default=1.7, ge=1, le=2.5)
    theta: float = Field(default=0.5, ge=0, le=1)
    noise_db: float = Field(default=63, ge=-100, le=150)
    walls: list[Wall] = Field(default_factory=list, max_length=8)

    @property
    def surface_and_bottom(self) -> list[Wall]:
        surface = Wall(theta_deg=0, range_m=0, elevation_deg=90)
        return [surface, Wall(theta_deg=0, range_m=self.depth_m, elevation_deg=-90)]

    def boundaries(self, dimensions: int) -> list[Wall]:
        """What a ping should find."""
        return self.walls + self.surface_and_bottom * (dimensions == 3)


class Target(Settings):
    """The vessels to expect."""

    depth_m: Positive = 2
    speed_mps: Span = (1, 5)
    level_db: Span = (140, 170)
    depth_range_m: Span | None = None
    source: Literal["vessel", "tone"] = "vessel"
    route: Literal["tour", "spiral"] = "tour"


class Site(Settings):
    version: Literal[1] = 1
    name: str = "site"
    sound_speed_mps: float = Field(default=1500, ge=100, le=2500)
    position_error_m: NotNegative = 0.5
    time_zone: str = "UTC"
    origin: Origin | None = None
    band_hz: Span = DEFAULT_BAND_HZ
    tone_hz: Positive | None = None
    hydrophone: Hydrophone = Field(default_factory=Hydrophone)
    network: Network = Field(default_factory=Network)
    tracker: Tracking = Field(default_factory=Tracking)
    ping: Ping | None = None
    sea: Sea = Field(default_factory=Sea)
    target: Target = Field(default_factory=Target)
    storage: Storage = Field(default_factory=Storage)
    console: Console = Field(default_factory=Console)
    zones: list[Zone] = Field(alias="zone", default_factory=list, max_length=100)
    outputs: list[Output] = Field(alias="output", default_factory=list, max_length=16)
    nodes: list[Node] = Field(alias="node", min_length=1, max_length=MAX_SITE_NODES)

    _file: Path = PrivateAttr(default=Path(SITE_FILE))

    @field_validator("version", mode="before")
    @classmethod
    def _known_version(cls, version: object) -> object:
        if isinstance(version, int) and version > 1:
            raise ValueError("this file is for a newer hydrofix. Upgrade hydrofix")
        return version

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, text: str) -> str:
        parse_zone(text)
        return text

    @model_validator(mode="after")
    def _frequencies_agree(self) -> Self:
        low_hz, high_hz = self.band_hz
        if low_hz < LOWEST_HZ or high_hz < low_hz + 100 or high_hz > 200_000:
            raise ValueError(
                f"band_hz must lie from {LOWEST_HZ:g} Hz to 200 kHz, and be at least 100 Hz wide"
            )
        if self.tone_hz is not None and not low_hz <= self.tone_hz <= high_hz:
            raise ValueError("tone_hz must lie within band_hz")
        if self.tone_hz is None and self.target.source == "tone":
            raise ValueError('a [target] with source = "tone" needs tone_hz')
        if self.tone_hz is None and self.tracker.features == "covariance":
            raise ValueError("covariance features need tone_hz, so that all nodes report one bin")
        return self

    @model_validator(mode="after")
    def _target_within_its_depths(self) -> Self:
        shallowest_m, deepest_m = self.target.depth_range_m or (self.target.depth_m,) * 2
        if not 0 < shallowest_m <= self.target.depth_m <= deepest_m:
            raise ValueError(
                "[target]'s depth_range_m must start below the surface, and hold its depth_m"
            )
        return self

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        # Key files are named after nodes, and some file systems ignore case.
        name, count = Counter(node.id.casefold() for node in self.nodes).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} nodes have the id {name}. Give each its own")
        for name, count in Counter(zone.name for zone in self.zones).items():
            if count > 1:
                raise ValueError(f"{count} zones have the name {name}. Give each its own")
        return self

    @model_validator(mode="after")
    def _all_placed_or_none(self) -> Self:
        if not any(node.placed for node in self.nodes):
            return self
        if lost := next((node for node in self.nodes if not node.placed), None):
            raise ValueError(f"node {lost.id}: give either position_m, or lat, lon and depth_m")
        if self.origin is None and len({node.lat is None for node in self.nodes}) > 1:
            raise ValueError("to mix position_m with lat and lon, set origin")
        if stray := find_stray(self.positions_m):
            index, distance_m = stray
            raise ValueError(
                f"node {self.nodes[index].id} is {distance_m / 1000:,.1f} km from the others. "
                "Check its position for a typing error, or for lat and lon swapped"
            )
        return self

    @property
    def folder(self) -> Path:
        return self._file.parent

    @property
    def file(self) -> Path:
        return self._file

    def with_models(
        self, tracker: str | PathLike[str] | None = None, ping: str | PathLike[str] | None = None
    ) -> Self:
        """With these ONNX files in place of its own."""
        changes: dict[str, Settings] = {}
        if tracker:
            changes["tracker"] = self.tracker.model_copy(update={"model": Path(tracker).absolute()})
        if ping:
            changes["ping"] = self.required_ping.model_copy(update={"model": Path(ping).absolute()})
        return self.model_copy(update=changes) if changes else self

    @property
    def required_ping(self) -> Ping:
        if self.ping is None:
            raise UserError(
                f"Site {self.name} has no [ping] table. Add one, with the projector's emitter_m."
            )
        return self.ping

    @property
    def required_emitter_m(self) -> tuple[float, float, float]:
        if (emitter_m := self.required_ping.emitter_m) is None:
            raise UserError("Give emitter_m under [ping]. Only a table of pings can do without.")
        return emitter_m

    @property
    def batch_frames(self) -> int:
        """How many a node measures at a time. Every step's end is a batch's, so no fix waits."""
        most = int((self.network.batch_s or USUAL_BATCH_S) * FRAMES_PER_SECOND + 1e-6)
        return max(count for count in range(1, most + 1) if self.tracker.step_frames % count == 0)

    @property
    def zone(self) -> tzinfo:
        return parse_zone(self.time_zone)

    @cached_property
    def node_ids(self) -> tuple[str, ...]:
        return tuple(node.id for node in self.nodes)

    @cached_property
    def local_frame(self) -> LocalFrame | None:
        """The tie between metres and the globe: `origin`, or else the first node."""
        anchor = self.origin or self.nodes[0]
        if anchor.lat is None or anchor.lon is None:
            return None
        return LocalFrame(anchor.lat, anchor.lon)

    @property
    def placed(self) -> bool:
        """Whether the nodes have positions, which a tracker learnt from a survey can do without."""
        return self.nodes[0].placed

    @cached_property
    def trims_db(self) -> Floats:
        return np.array([node.trim_db for node in self.nodes], np.float32)

    @cached_property
    def positions_m(self) -> Floats:
        """East, north and up, shaped (nodes, 3)."""
        if not self.placed:
            raise UserError(
                f"The nodes of site {self.name} have no positions. Give each position_m, or lat, "
                "lon and depth_m. Only `hydrofix train` on measurements can do without."
            )
        return np.array([self._position_m(node) for node in self.nodes])

    def _position_m(self, node: Node) -> tuple[float, float, float]:
        if node.position_m is not None:
            return node.position_m
        assert self.local_frame is not None
        assert node.depth_m is not None
        east_m, north_m = self.local_frame.to_metres(np.array([node.lat, node.lon]))
        return east_m, north_m, -node.depth_m

    def index_of(self, node_id: str) -> int:
        if node_id not in self.node_ids:
            known = ", ".join(self.node_ids)
            raise UserError(f"Site {self.name} has no node {node_id!r}. Its nodes are {known}.")
        return self.node_ids.index(node_id)

    def full_scale_db(self, node_id: str) -> float:
        """A node's calibration: its own keys, over those of `[hydrophone]`."""
        node = self.nodes[self.index_of(node_id)]
        own = node.model_dump(include=set(Hydrophone.model_fields), exclude_unset=True)
        return self.hydrophone.model_copy(update=own).full_scale_db


def load_site(path: str | PathLike[str]) -> Site:
    """Read a site from its folder or its file. Raises UserError, naming what is wrong."""
    file = Path(path) / SITE_FILE if Path(path).is_dir() else Path(path)
    if not file.exists():
        raise UserError(f"There is no site at {file}. `hydrofix init DIR` makes one.")
    site = read_settings(file, Site)
    site._file = file
    return site
