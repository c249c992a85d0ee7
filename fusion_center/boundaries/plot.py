"""A picture of one ping: the evidence, the network's answer and the walls."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from hydrofix.core.geometry import waterline
from hydrofix.fusion_center.boundaries.survey import Survey

TITLES = {
    "cotans": "COTANS image of the SAGE delays",
    "likelihood": "Likelihood image",
    "network": "U-Net output",
}
UPRIGHT_DEG = 10
WALL = "#e8590c"


def plot(survey: Survey, path: Path) -> None:
    figure = Figure(figsize=(14, 7.2), layout="constrained")
    axes = figure.subplot_mosaic([[name, "plan"] for name in TITLES], width_ratios=(1.15, 1))
    for name, title in TITLES.items():
        _draw_image(axes[name], survey, name, title)
    axes["network"].set_xlabel("azimuth θ (°, anticlockwise from east)")
    _draw_plan(axes["plan"], survey)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def _draw_image(axes: Axes, survey: Survey, name: str, title: str) -> None:
    grid, image = survey.grid, survey.images[name]
    extent = -0.5, 359.5, -grid.row_m / 2, grid.reach_m + grid.row_m / 2
    # A loud ping fills the likelihood image, and only its top tells walls from the rest.
    scale = PowerNorm(4 if name == "likelihood" else 1, 0, max(float(image.max()), 0.5), clip=True)
    axes.imshow(image, "bone_r", scale, aspect="auto", origin="lower", extent=extent)
    for number, wall in enumerate(survey.boundaries, start=1):
        if abs(wall.elevation_deg) > UPRIGHT_DEG:
            continue
        row, column = grid.pixel(grid.layout.image_m(np.array(wall.normal), np.array(wall.range_m)))
        place = column, row * grid.row_m
        axes.plot(*place, "o", ms=20, mfc="none", mec=WALL, clip_on=False)
        axes.annotate(str(number), place, (12, 8), textcoords="offset points", color=WALL)
    axes.set(title=title, ylabel="ρ from the centre (m)", xticks=range(0, 360, 45))
    axes.set(xlim=extent[:2], ylim=extent[2:])


def _draw_plan(axes: Axes, survey: Survey) -> None:
    layout, reach_m = survey.grid.layout, survey.grid.reach_m
    centre_m = layout.centre_m[:2]
    axes.plot(*layout.receivers_m[:, :2].T, "^", color="#1971c2", label="hydrophones")
    axes.plot(
        *np.unique(layout.emitters_m, axis=0)[:, :2].T, "*", color="black", ms=12, label="projector"
    )
    for number, wall in enumerate(survey.boundaries, start=1):
        label = f"{number}: {wall.range_m:.3f} ± {wall.range_std_m:.3f} m, {wall.theta_deg:.1f}°"
        label += f", {wall.elevation_deg:+.1f}° up" * (layout.dimensions == 3)
        if not (line := waterline(wall.normal, wall.range_m, layout.centre_m.tolist())):
            axes.plot([], ls="", label=label)
            continue
        foot_m, along = line
        axes.axline(tuple(foot_m), tuple(foot_m + along), color=WALL, label=label)
        box = {"boxstyle": "circle", "fc": "white", "ec": WALL}
        axes.text(foot_m[0], foot_m[1], str(number), color=WALL, ha="center", va="center", bbox=box)
    count = len(survey.boundaries)
    axes.set(
        title=f"{count or 'No'} wall{'s' * (count != 1)}",
        xlabel="east (m)",
        ylabel="north (m)",
        xlim=centre_m[0] + (-reach_m, reach_m) * np.ones(2),
        ylim=centre_m[1] + (-reach_m, reach_m) * np.ones(2),
        aspect="equal",
    )
    axes.grid(alpha=0.3)
