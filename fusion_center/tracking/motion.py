"""Speed and course: the slope of a line through recent positions, the older ones fading."""

import math
from typing import NamedTuple

MEMORY_S = 7.0
LEAST_KEPT = 0.3
"""Of the past, at each step, so that rows minutes apart still give a slope."""
AT_REST_S3 = 6.0
"""Pulls the slope towards 0 while the first few positions could give any."""


class Motion(NamedTuple):
    """Weighted means and moments. A place is east + j north, and time 0 is the last step."""

    weight: float = 0
    time_s: float = 0
    place_m: complex = 0
    spread_s2: float = 0
    moment_ms: complex = 0

    def after(self, elapsed_s: float, place_m: complex) -> Motion:
        kept = max(math.exp(-elapsed_s / MEMORY_S), LEAST_KEPT)
        past, new = kept * self.weight, min(elapsed_s, MEMORY_S)
        share = new / (past + new)
        later_s, farther_m = elapsed_s - self.time_s, place_m - self.place_m
        return Motion(
            past + new,
            (share - 1) * later_s,
            self.place_m + share * farther_m,
            kept * self.spread_s2 + past * share * later_s**2,
            kept * self.moment_ms + past * share * later_s * farther_m,
        )

    def speed_and_course(self) -> tuple[float, float] | tuple[None, None]:
        """In m/s, and in degrees clockwise from north. One position has neither."""
        if not self.spread_s2:
            return None, None
        velocity_mps = self.moment_ms / (self.spread_s2 + AT_REST_S3)
        course_deg = math.degrees(math.atan2(velocity_mps.real, velocity_mps.imag))
        return round(abs(velocity_mps), 3), round(course_deg, 1) % 360
