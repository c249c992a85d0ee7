"""The present picture as Prometheus metrics. The only labels are node ids and fixed words."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from hydrofix.core.feed import Message
from hydrofix.core.geometry import semi_major_axis_m
from hydrofix.core.times import parse_time
from hydrofix.fusion_center.console.hub import Hub
from hydrofix.fusion_center.health import SILENCE_S, State
from hydrofix.fusion_center.tracking.fix import Status

# Each is a field of a node's health, its metric's name, and what that means.
NODE_GAUGES = [
    ("state", "up", "Whether the node is healthy enough to be used."),
    ("last_heard", "last_heard_timestamp_seconds", "Of the node's last message."),
    ("level_db", "level_decibels", "The last second's level, in dB re 1 µPa."),
    ("noise_db", "noise_decibels", "The noise floor, in dB re 1 µPa."),
    ("peak_hz", "peak_hertz", "The last second's peak frequency."),
    ("clock_offset_s", "clock_offset_seconds", "How far the node's clock is ahead."),
    ("loss", "loss_ratio", "The share of recent frames that missed their step."),
    ("clipping", "clipping_ratio", "The share of recent frames that were clipped."),
    ("spooled_s", "spooled_seconds", "The features that wait at the node."),
]
NODE_COUNTERS = [
    ("frames", "frames", "Frames received."),
    ("unused", "unused_frames", "Frames that came too late or too early for their step."),
    ("gaps", "gaps", "Gaps in the node's audio."),
    ("malformed", "malformed_messages", "Messages dropped as malformed."),
]


class Metrics(Collector):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        hub = self._hub
        is_up = hub.age_s <= SILENCE_S
        yield _gauge("up", "Whether the fusion center is reporting.", is_up)
        yield _gauge("streams", "Open consoles, streams and outputs.", len(hub.followers))
        if hub.health and is_up:  # a stale value is left out, and not repeated as if it were new
            yield from _of_health(hub.health)
            if hub.fixes and abs(_time_s(hub.health) - _time_s(hub.fixes[-1])) < 5 * SILENCE_S:
                yield from _of_fix(hub.fixes[-1])


def _of_health(health: Message) -> Iterator[Metric]:
    yield _gauge("uptime_seconds", "Since the fusion center started.", health["uptime_s"])
    yield _gauge("store_up", "Whether the database takes writes.", not health["store_fault"])
    yield _gauge("unacknowledged_alerts", "Alerts that no one has seen.", health["unacknowledged"])
    yield _gauge("store_bytes", "What the database holds.", health["store_bytes"])
    pruned = CounterMetricFamily("hydrofix_pruned_rows", "Rows deleted.", labels=["table"])
    for table, rows in health["pruned"].items():
        pruned.add_metric([table], rows)
    yield pruned
    nodes = {node_id: _in_numbers(node) for node_id, node in health["nodes"].items()}
    for kind, metrics in [(GaugeMetricFamily, NODE_GAUGES), (CounterMetricFamily, NODE_COUNTERS)]:
        for field, name, meaning in metrics:
            family = kind(f"hydrofix_node_{name}", meaning, labels=["node"])
            for node_id, node in nodes.items():
                if node[field] is not None:
                    family.add_metric([node_id], node[field])
            yield family


def _in_numbers(node: Message) -> Message:
    return node | {
        "state": node["state"] in {State.HEALTHY, State.DEGRADED},
        "last_heard": node["last_heard"] and parse_time(node["last_heard"]),
    }


def _of_fix(fix: Message) -> Iterator[Metric]:
    statuses = GaugeMetricFamily("hydrofix_fix_status", "1 for the last fix's.", labels=["status"])
    for status in Status:
        statuses.add_metric([status], fix["status"] == status)
    yield statuses
    yield _gauge("fix_timestamp_seconds", "Of the last fix.", _time_s(fix))
    yield _gauge("fix_nodes", "How many nodes gave it usable levels.", fix["nodes"])
    if fix["covariance_m2"]:
        reach_m = semi_major_axis_m(fix["covariance_m2"])
        yield _gauge("fix_uncertainty_meters", "Half the length of its 95% ellipse.", reach_m)


def _time_s(message: Message) -> float:
    return parse_time(message["time"])


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"hydrofix_{name}", meaning, value)
