"""The scenario file: what passes through the simulated sea, and when. See docs/simulation.md."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from hydrofix.core.blocks import MAX_RATE_HZ, MIN_RATE_HZ
from hydrofix.core.errors import UserError
from hydrofix.core.settings import NotNegative, Positive, Settings, read_settings
from hydrofix.core.site import Sea, Site
from hydrofix.sim_bridge.rig.expectations import Expectation
from hydrofix.sim_bridge.rig.faults import Fault
from hydrofix.sim_bridge.spell import Spell

BUILT_IN_SOURCES = ("vessel", "tone")
MAX_SPEED_MPS = 50
SHIPPED = Path(__file__).with_name("scenarios")


class Noise(Spell):
    """Noise that each node hears on its own: rain at all of them, or a chafing mooring at one."""

    level_db: float = Field(ge=-100, le=200)
    slope_db_per_octave: float = Field(default=0, ge=-20, le=20)
    nodes: list[str] | None = None


class Passage(Spell):
    """One vessel's spell in the water. What is left out is drawn from the site's [target]."""

    source: str | None = None
    tone_hz: Positive | None = None
    level_db: Annotated[float, Field(ge=0, le=260)] | None = None
    depth_m: Positive | None = None
    route_m: Annotated[list[tuple[float, float]], Field(min_length=1)] | None = None
    speed_mps: Annotated[float, Field(gt=0, le=MAX_SPEED_MPS)] | None = None
    aspect_db: float = Field(default=0, ge=0, le=30)

    def heard_from(self, source: str, folder: Path = Path()) -> Self:
        """With a built-in source, or with a recording whose path is relative to `folder`."""
        built_in = source.lower() in BUILT_IN_SOURCES
        return self.model_copy(
            update={"source": source.lower() if built_in else str((folder / source).absolute())}
        )


class Scenario(Settings):
    version: Literal[1] = 1
    duration_s: Positive | None = None
    seed: Annotated[int, Field(ge=0)] | None = None
    rate_hz: int = Field(default=48_000, ge=MIN_RATE_HZ, le=MAX_RATE_HZ)
    gain_error_db: float = Field(default=0, ge=0, le=30)
    gain_errors_db: dict[str, Annotated[float, Field(ge=-60, le=60)]] = Field(default_factory=dict)
    tide_m: float = Field(default=0, ge=0, le=20)
    noises: list[Noise] = Field(alias="noise", default_factory=list)
    sea: Sea = Field(default_factory=Sea)
    """Only the keys that are given replace the site's."""
    passages: list[Passage] = Field(alias="vessel", default_factory=lambda: [Passage()])
    replay: Path | None = None
    """Recordings, to play in place of the simulated sea."""
    truth: Path | None = None
    """Of the recordings."""
    plays: bool = True
    """If not, the nodes are all real, and hear real water."""
    pings_s: list[NotNegative] = Field(default_factory=list, max_length=10_000)
    faults: list[Fault] = Field(alias="fault", default_factory=list, max_length=1000)
    expectations: list[Expectation] = Field(alias="expect", default_factory=list, max_length=1000)

    @property
    def is_a_test(self) -> bool:
        return bool(self.faults or self.expectations or self.pings_s or not self.plays)

    def sea_of(self, site: Site) -> Sea:
        changes = {key: getattr(self.sea, key) for key in self.sea.model_fields_set}
        return site.sea.model_copy(update=changes)


def load_scenario(path: Path) -> Scenario:
    """From a file, or else by the name of a shipped one."""
    shipped = {one.stem: one for one in sorted(SHIPPED.glob("*.toml"))}
    if not path.is_file() and not path.suffix:
        if str(path) not in shipped:
            raise UserError(f"There is no scenario {path}. Give a file, or: {', '.join(shipped)}.")
        path = shipped[str(path)]
    scenario = read_settings(path, Scenario)
    files = {
        key: path.parent / name for key in ("replay", "truth") if (name := getattr(scenario, key))
    }
    passages = [
        passage.heard_from(passage.source, path.parent) if passage.source else passage
        for passage in scenario.passages
    ]
    return scenario.model_copy(update={"passages": passages, **files})
