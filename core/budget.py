"""What a month costs in data and disk. docs/reliability.md has the measurements behind it."""

from hydrofix.core.frames import FRAMES_PER_SECOND, RECORD_BYTES
from hydrofix.core.site import Site
from hydrofix.core.times import DAY_S
from hydrofix.core.waveform import window_s

MONTH_DAYS = 30
USUAL_RATE_HZ = 48_000

MESSAGE_BYTES = 24 + 35
"""A feature message without its records, and CURVE and ZeroMQ around it."""
BATCH_BYTES = 300
"""The ack, and the TCP and IP headers both ways."""
UPKEEP_BYTES_PER_S = 400
"""Status, echo and heartbeats."""
STORED_BYTES_PER_NODE_S = 450
STORED_BYTES_PER_FIX = 150
STORED_BYTES_PER_PING = 30_000


def link_bytes_per_s(site: Site) -> float:
    """Of one node, both ways, with scheduled pings at 48 kHz."""
    batches = FRAMES_PER_SECOND / site.batch_frames
    messages = batches if site.network.batch_s else FRAMES_PER_SECOND
    features = FRAMES_PER_SECOND * RECORD_BYTES + messages * MESSAGE_BYTES
    pings = _pings_per_s(site) and _pings_per_s(site) * window_s(site) * USUAL_RATE_HZ * 2.1
    return features + batches * BATCH_BYTES + UPKEEP_BYTES_PER_S + pings


def stored_bytes(site: Site, days: float) -> float:
    """What the database would hold after so many days, were there no max_gb."""
    features = len(site.nodes) * STORED_BYTES_PER_NODE_S * min(days, site.storage.features_days + 1)
    results = STORED_BYTES_PER_FIX / site.tracker.step_s + STORED_BYTES_PER_PING * _pings_per_s(
        site
    )
    return DAY_S * (features + results * min(days, site.storage.results_days + 1))


def _pings_per_s(site: Site) -> float:
    return 1 / site.ping.every_s if site.ping and site.ping.every_s else 0
