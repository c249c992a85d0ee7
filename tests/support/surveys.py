"""A boat's pass, as the files that a user would bring home."""

import numpy as np

from hydrofix.core.times import format_time
from support.audio import START_S


def write_table(path, site, levels_db, position_m=None):
    """A row each second, with truth if it is given."""
    columns = [START_S + 1 + np.arange(len(levels_db)), levels_db[..., 0]]
    columns += [] if position_m is None else [position_m]
    header = ",".join(["time", *site.node_ids, *"xy" * (position_m is not None)])
    np.savetxt(path, np.column_stack(columns), "%.2f", ",", header=header, comments="")
    return path


def write_gpx(path, frame, position_m, late_s=0):
    points = (
        '<trkpt lat="{}" lon="{}">'.format(*frame.to_degrees(*place_m))
        + f"<time>{format_time(START_S + 1 + late_s + second)}</time></trkpt>"
        for second, place_m in enumerate(position_m)
    )
    path.write_text(f"<gpx version='1.1'><trk><trkseg>{''.join(points)}</trkseg></trk></gpx>")
    return path


def route_m(simulated, duration_s):
    return simulated.voyages[0].position_m(np.arange(1.0, duration_s + 1))
