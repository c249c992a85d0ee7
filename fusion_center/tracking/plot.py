"""Pictures of a run of fixes: on the site's plan, or beside the truth."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from numpy.typing import NDArray

from hydrofix.core.arrays import Floats
from hydrofix.core.contract import LONGEST_PAUSE_S
from hydrofix.core.geometry import ellipse_outline_m, semi_major_axis_m
from hydrofix.fusion_center.outputs.text import printable
from hydrofix.fusion_center.plan import Plan
from hydrofix.fusion_center.tracking.fix import Fix, Status

FIX, TRUTH, NODE, ZONE = "#c2255c", "#2b8a3e", "#1971c2", "#9c6500"
ELLIPSES = 20
# Or a name with two dollar signs would be read as a formula.
NAMES_AS_TEXT = mpl.rc_context({"text.parse_math": False})


@NAMES_AS_TEXT
def plot_track(fixes: Sequence[Fix], plan: Plan, path: Path | BinaryIO) -> None:
    figure, axes = _figure(["status", "reach", "speed"])
    _draw_site(axes["plan"], plan)
    _draw_fixes(axes["plan"], fixes)
    tracked = sum(fix.status is Status.TRACKING for fix in fixes)
    axes["plan"].set_title(
        f"{printable(plan.name)}: tracking in {tracked:,} of {len(fixes):,} steps"
    )
    statuses = list(Status)[::-1]
    axes["status"].plot(_times(fixes), [statuses.index(one.status) for one in fixes], "|", c="0.3")
    axes["status"].set_yticks(range(4), [status.replace("_", " ") for status in statuses])
    axes["status"].set_ylim(-0.5, 3.5)
    _draw_series(axes["reach"], fixes, _reaches_m(fixes), "95% reach (m)", color=FIX)
    speeds_mps = np.array([fix.speed_mps for fix in fixes], float)
    _draw_series(axes["speed"], fixes, speeds_mps, "speed (m/s)", color=FIX)
    for name in ("status", "reach"):
        axes[name].sharex(axes["speed"])
        axes[name].tick_params(labelbottom=False)
        axes[name].xaxis.offsetText.set_visible(False)
    _label_times(axes["speed"])
    _save(figure, axes["plan"], path)


@NAMES_AS_TEXT
def plot_score(
    fixes: Sequence[Fix], true_m: Floats, plan: Plan | None, path: Path | BinaryIO
) -> None:
    """The truth is (fixes, 2), and NaN where there was no vessel."""
    figure, axes = _figure(["error", "spread"])
    if plan:
        _draw_site(axes["plan"], plan)
    axes["plan"].plot(*_broken(fixes, true_m).T, color=TRUTH, lw=2, label="truth")
    _draw_fixes(axes["plan"], fixes)
    errors_m = np.linalg.norm(_places_m(fixes) - true_m, axis=1)
    _draw_series(axes["error"], fixes, _reaches_m(fixes), "m", color="0.6", label="95% reach")
    _draw_series(axes["error"], fixes, errors_m, "m", color=FIX, label="error")
    axes["error"].legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    _label_times(axes["error"])
    title = "No fix has both a position and a truth"
    if len(errors_m := errors_m[~np.isnan(errors_m)]):
        axes["spread"].ecdf(errors_m, color=FIX)
        title = "Error: median {:.3g} m, 95% within {:.3g} m".format(
            *np.percentile(errors_m, [50, 95])
        )
    axes["spread"].set(xlabel="error (m)", ylabel="share of fixes within it", xlim=(0, None))
    axes["plan"].set_title(title)
    _save(figure, axes["plan"], path)


def _figure(beside_plan: list[str]) -> tuple[Figure, dict[str, Axes]]:
    figure = Figure(figsize=(13, 6.2), layout="constrained")
    axes = figure.subplot_mosaic([["plan", name] for name in beside_plan], width_ratios=(1.3, 1))
    for one in axes.values():
        one.grid(alpha=0.25)
    return figure, axes


def _draw_site(axes: Axes, plan: Plan) -> None:
    if plan.coverage_m:
        axes.fill(*np.transpose(plan.coverage_m), fill=False, ec="0.5", ls="--", label="coverage")
    for name, corners_m in plan.zones_m.items():
        axes.fill(*corners_m.T, color=ZONE, alpha=0.12)
        east_m, north_m = corners_m.mean(axis=0)
        axes.annotate(printable(name), (east_m, north_m), color=ZONE, ha="center", size=8)
    for node_id, place_m in plan.nodes_m.items():
        if place_m:
            axes.plot(*place_m, "^", color=NODE)
            axes.text(place_m[0], place_m[1], f"  {node_id}", size=8, color=NODE)


def _draw_fixes(axes: Axes, fixes: Sequence[Fix]) -> None:
    axes.plot(*_broken(fixes, _places_m(fixes)).T, ".-", color=FIX, ms=3, lw=0.7, label="fixes")
    placed = [(fix.position_m, fix.covariance_m2) for fix in fixes]
    ellipses = [(at[:2], covariance) for at, covariance in placed if at and covariance]
    for number, (place_m, covariance_m2) in enumerate(ellipses[:: len(ellipses) // ELLIPSES + 1]):
        outline_m = place_m + ellipse_outline_m(covariance_m2)
        axes.fill(*outline_m.T, color=FIX, alpha=0.08, label=None if number else "95% ellipse")
    if ellipses:
        axes.plot(*ellipses[0][0], "o", color=FIX, mfc="white", label="first fix")


def _draw_series(axes: Axes, fixes: Sequence[Fix], values: Floats, unit: str, **style: Any) -> None:
    axes.plot(_times(fixes), values, ".", ms=3, **style)
    axes.set_ylabel(unit)
    axes.plot(_times(fixes), np.zeros(len(fixes)), ls="")  # the axes span this, even with no value
    if np.isnan(values).all():
        axes.set_ylim(0, 1)


def _label_times(axes: Axes) -> None:
    axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=4, maxticks=9))
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.set_xlabel("UTC")


def _save(figure: Figure, plan: Axes, path: Path | BinaryIO) -> None:
    plan.set(xlabel="east (m)", ylabel="north (m)")
    plan.set_aspect("equal", "datalim")
    plan.legend(loc="upper center", bbox_to_anchor=(0.5, -0.09), ncols=5, frameon=False)
    figure.savefig(path, dpi=110)


def _times(fixes: Sequence[Fix]) -> NDArray[np.datetime64]:
    return np.array([round(1000 * fix.time_s) for fix in fixes], "datetime64[ms]")


def _places_m(fixes: Sequence[Fix]) -> Floats:
    return np.reshape([fix.position_m or (np.nan,) * 3 for fix in fixes], (-1, 3))[:, :2]


def _reaches_m(fixes: Sequence[Fix]) -> Floats:
    return np.array([f.covariance_m2 and semi_major_axis_m(f.covariance_m2) for f in fixes], float)


def _broken(fixes: Sequence[Fix], places_m: Floats) -> Floats:
    """With NaN wherever time jumps, so that no line joins two tracks."""
    steps_s = np.diff([fix.time_s for fix in fixes])
    jumps = np.flatnonzero((steps_s < 0) | (steps_s > LONGEST_PAUSE_S)) + 1
    return np.insert(places_m, jumps, np.nan, axis=0)
