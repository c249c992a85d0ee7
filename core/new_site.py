"""Making a site folder from a preset."""

import json
import math
import re
import tomllib
from pathlib import Path

import numpy as np

from hydrofix.core.errors import UserError
from hydrofix.core.settings import check_settings
from hydrofix.core.site import SITE_FILE, Site, load_site
from hydrofix.core.table_kinds import read_nodes

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "harbour"


def create_site(
    folder: Path,
    preset: str = DEFAULT_PRESET,
    nodes_file: Path | None = None,
    **changes: float,
) -> Site:
    """Write a preset's commented site file, with other nodes or other values of its keys."""
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    if preset.lower() not in presets:
        raise UserError(f"There is no preset {preset!r}. Choose from: {', '.join(presets)}.")
    text = presets[preset.lower()].read_text(encoding="utf-8")
    if nodes_file is not None:
        if preset.lower() == DEFAULT_PRESET:  # its quays and its pinger belong to its own nodes
            text = without_quays(text)
        text = _with_nodes(_with_value(text, "name", folder.resolve().name), nodes_file)
    for key, value in changes.items():
        text = _with_value(text, key, value)

    folder.mkdir(parents=True, exist_ok=True)
    with (folder / SITE_FILE).open("x", encoding="utf-8") as file:
        file.write(text)
    return load_site(folder)


def without_quays(text: str) -> str:
    """The harbour preset, less its walls and its [ping] table."""
    return re.sub(r"(?m)^walls = .*\n\n\[ping\].*\n(.+\n)+", "", text)


def _with_nodes(text: str, nodes_file: Path) -> str:
    """In place of the preset's own, and in a sea that is deep enough for them."""
    tables = map(_node_table, read_nodes(nodes_file))
    text = text[: text.index("\n[[node]]") + 1] + "\n".join(tables)
    site = check_settings(tomllib.loads(text), Site, nodes_file)
    if not site.placed:
        return text
    if len(site.nodes) > 1 and np.ptp(site.positions_m[:, :2], axis=0).max() < 0.05:
        raise UserError(
            f"The nodes in {nodes_file} lie within 5 cm of each other. "
            "If the columns hold degrees, head them lat, lon and depth."
        )
    if (deepest_m := -site.positions_m[:, 2].min()) > site.sea.depth_m:
        return _with_value(text, "depth_m", math.ceil(deepest_m) + 1)
    return text


def _node_table(node: dict[str, object]) -> str:
    return "[[node]]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in node.items())


def _with_value(text: str, key: str, value: object) -> str:
    """Set the first key of that name, even if it is commented out, and keep its comment."""
    return re.sub(rf"(?m)^(# )?{key} = \S+", lambda _: f"{key} = {_toml(value)}", text, count=1)


def _toml(value: object) -> str:
    """JSON spells strings, numbers and lists as TOML does."""
    return json.dumps(value, ensure_ascii=False)
