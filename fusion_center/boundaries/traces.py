"""Each channel's echoes, thinned for a screen, with the delays that were found in them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hydrofix.core.arrays import Floats
from hydrofix.fusion_center.boundaries.boundary import Boundary
from hydrofix.fusion_center.boundaries.listening import Heard

POINTS = 400


def traces(
    heard: Heard, node_ids: Sequence[str], sage_m: Floats, walls: Sequence[Boundary]
) -> dict[str, Any]:
    """By node id. `sage_m` holds SAGE's paths, shaped (arrivals, receivers)."""
    whole, layout = heard.echoes.copy(), heard.layout
    whole.put_back(heard.direct)
    power = abs(whole.traces) ** 2
    group = -(-power.shape[1] // POINTS)
    # The greatest of each group, since an echo may be narrower than a point.
    peaks = np.maximum.reduceat(power, np.arange(0, power.shape[1], group), axis=1)
    snr_db = np.rint(10 * np.log10(np.maximum(peaks, 1))).astype(int)
    normals = np.reshape([wall.normal for wall in walls], (-1, 3))
    walls_m = layout.paths_m(layout.image_m(normals, np.array([wall.range_m for wall in walls])))
    used = [node_id for node_id in node_ids if node_id not in heard.left_out]
    return {
        node_id: {
            "first_m": round(float(whole.first_m[row] + (group - 1) / 2 * whole.step_m), 4),
            "step_m": float(group * whole.step_m),
            "snr_db": snr_db[row].tolist(),
            "direct_m": round(float(heard.direct.paths_m[row]), 4),
            "sage_m": sage_m[:, row].round(4).tolist(),
            "walls_m": walls_m[:, row].round(4).tolist(),
        }
        for row, node_id in enumerate(used)
    }
