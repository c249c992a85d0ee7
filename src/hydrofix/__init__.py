"""Track a vessel and find walls, live, with a few cheap hydrophones.

import hydrofix

site = hydrofix.load_site("harbour")
for fix in hydrofix.track(site, "recordings"):
    print(fix.time_s, fix.status, fix.position_m)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hydrofix.core.errors import UserError
    from hydrofix.core.site import Site, load_site
    from hydrofix.fusion_center.boundaries.boundary import Boundary
    from hydrofix.fusion_center.boundaries.offline import find_boundaries, map_boundaries
    from hydrofix.fusion_center.tracking.fix import Fix, Reason, Status
    from hydrofix.fusion_center.tracking.offline import track
    from hydrofix.fusion_center.tracking.tracker import Tracker
    from hydrofix.models.boundaries.scenes import boundary_examples
    from hydrofix.models.stamp import stamp_boundaries, stamp_tracker
    from hydrofix.models.tracker.training_set import TrainingSet

__all__ = [
    "Boundary",
    "Fix",
    "Reason",
    "Site",
    "Status",
    "Tracker",
    "TrainingSet",
    "UserError",
    "boundary_examples",
    "find_boundaries",
    "load_site",
    "map_boundaries",
    "stamp_boundaries",
    "stamp_tracker",
    "track",
]

# Loaded on first use, so that a node never pays for onnxruntime.
_HOMES = {
    "Boundary": "fusion_center.boundaries.boundary",
    "Fix": "fusion_center.tracking.fix",
    "Reason": "fusion_center.tracking.fix",
    "Site": "core.site",
    "Status": "fusion_center.tracking.fix",
    "Tracker": "fusion_center.tracking.tracker",
    "TrainingSet": "models.tracker.training_set",
    "UserError": "core.errors",
    "boundary_examples": "models.boundaries.scenes",
    "find_boundaries": "fusion_center.boundaries.offline",
    "load_site": "core.site",
    "map_boundaries": "fusion_center.boundaries.offline",
    "stamp_boundaries": "models.stamp",
    "stamp_tracker": "models.stamp",
    "track": "fusion_center.tracking.offline",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'hydrofix' has no attribute {name!r}")
    return getattr(import_module(f"hydrofix.{_HOMES[name]}"), name)
