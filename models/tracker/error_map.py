"""A picture of where a tracker errs, by which to judge a layout before it gets wet."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from hydrofix.core.contract import Contract, Scene
from hydrofix.core.geometry import radius_m
from hydrofix.models.tracker.assessment import Trial

HEXAGONS_ACROSS = 20


def error_map_path(model_path: Path) -> Path:
    return model_path.with_suffix(".errors.png")


def draw_error_map(contract: Contract, trials: dict[str, Trial], path: Path) -> None:
    coverage_m = np.array(contract.coverage_m)
    nodes_m = {node_id: place_m[:2] for node_id, place_m in contract.nodes_m.items() if place_m}
    shown_m, margin_m = np.vstack([coverage_m, *nodes_m.values()]), 0.2 * radius_m(coverage_m)
    (west, south), (east, north) = shown_m.min(axis=0) - margin_m, shown_m.max(axis=0) + margin_m
    side_m, tall = max(east - west, north - south), (north - south) / (east - west)
    inside = {title: trial.scene == Scene.INSIDE for title, trial in trials.items()}
    errors_m = {title: trial.error_m[inside[title]].numpy() for title, trial in trials.items()}
    worst_m = np.percentile(np.concatenate(list(errors_m.values())), 90)

    figure = Figure(figsize=(12, 1.3 + 5 * np.clip(tall, 0.3, 1.3)), layout="constrained")
    panels = figure.subplots(1, len(trials), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, trial) in zip(panels, trials.items(), strict=True):
        cells = axes.hexbin(
            *trial.position_m[inside[title]].numpy().T,
            errors_m[title],
            reduce_C_function=np.median,
            gridsize=HEXAGONS_ACROSS,
            extent=(west, west + side_m, south, south + side_m),
            cmap="YlOrRd",
            vmin=0,
            vmax=worst_m,
        )
        axes.fill(*coverage_m.T, fill=False, edgecolor="0.3", linestyle="--")
        for node_id, place_m in nodes_m.items():
            axes.plot(*place_m, "k^", markersize=5)
            axes.annotate(node_id, place_m, (4, 4), textcoords="offset points", fontsize=7)
        axes.set_title(f"{title}: median {np.median(errors_m[title]):.3g} m")
        axes.set(xlim=(west, east), ylim=(south, north), aspect="equal", xlabel="east (m)")
    panels[0].set_ylabel("north (m)")
    figure.colorbar(cells, ax=panels, label="median error (m)", extend="max", shrink=0.8)
    figure.savefig(path, dpi=100)
