import msgpack
import pytest

from hydrofix.core import wire
from hydrofix.core.framer import Framer
from hydrofix.core.frames import Flag
from hydrofix.fusion_center.center import Center, acknowledgements
from hydrofix.fusion_center.store import Delivery
from hydrofix.fusion_center.tracking.tracker import Tracker
from support.audio import FIRST_FRAME, START_S, audio_of, block, frames, simulation
from support.network import stored_frames
from support.results import stored


@pytest.fixture
def center(harbour):
    return Center(harbour, Tracker(harbour), START_S)


def features(first, count=25, run=7, flags=Flag.PRESENT, level_db=100):
    records = frames(0, count, level_db, flags).records.tobytes()
    return wire.Features(run, first, FIRST_FRAME + first, records)


def health_after(center, seconds, messages_for):
    """Of h1, which sends these messages at the end of each second. Also the last fix."""
    for second in range(seconds):
        for message in messages_for(second):
            center.receive("h1", wire.encode(message), START_S + second + 1)
        fixes = list(center.fixes(START_S + second + 1.8))
    return center.report(START_S + seconds, None)["nodes"]["h1"], fixes[-1]


def test_malformed_messages_are_counted_and_dropped(center):
    for data in (b"", b"\xc1", wire.encode(wire.Echo(1.0, 2.0))):
        assert center.receive("h1", data, START_S) is None
    health, fix = health_after(center, 1, lambda _: [features(0)])
    assert (health["malformed"], health["frames"], health["fault"], fix.nodes) == (3, 25, None, 1)


def test_late_frames_are_still_stored(center):
    list(center.fixes(START_S + 10))
    assert center.receive("h1", wire.encode(features(0)), START_S + 10) == Delivery(
        "h1", features(0)
    )
    assert center.health["h1"].unused == 25


@pytest.mark.parametrize(
    ("messages_for", "words"),
    [
        (lambda s: [], "not heard"),
        (lambda s: [features(25 * s, flags=Flag.PRESENT | Flag.SILENT)], "digital silence"),
        (lambda s: [features(25 * s, flags=Flag.PRESENT | Flag.CLIPPED)], "clipping"),
        (lambda s: [features(25 * s, level_db=40)], "far quieter than the sea"),
        (lambda s: [features(25 * s, run=7), features(25 * s, run=9)], "two processes"),
        (lambda s: [wire.Status(0.0, None, None, "card\x1b gone")], "card gone"),
        (lambda s: [wire.Status(0.0, 0.8, 0.01, None), features(25 * s + 20)], "clock disagrees"),
    ],
)
def test_a_faulty_node_is_masked_and_its_fault_is_put_in_words(center, messages_for, words):
    health, fix = health_after(center, 8, messages_for)
    assert words in health["fault"]
    assert fix.nodes == 0


def test_a_restart_is_no_second_process(center):
    health, fix = health_after(center, 8, lambda second: [features(25 * second, run=second // 6)])
    assert (health["fault"], fix.nodes) == (None, 1)


def test_a_slow_round_trip_is_no_proof_of_a_wrong_clock(center):
    status = wire.Status(0.0, 0.8, 2.0, None)
    health, fix = health_after(center, 8, lambda second: [status, features(25 * second)])
    assert (health["fault"], fix.nodes) == (None, 1)


def test_health_gives_each_nodes_noise_floor(center):
    for second in range(5):
        for number, node_id in enumerate(center.health):
            message = features(25 * second, level_db=96 + number / 10)
            center.receive(node_id, wire.encode(message), START_S + second + 1)
        list(center.fixes(START_S + second + 1))
    nodes = center.report(START_S + 5, None)["nodes"]
    assert (nodes["h1"]["noise_db"], nodes["h4"]["noise_db"]) == (96, 96.3)


def test_acknowledgements_join_spans_for_each_node_and_run():
    messages = [features(0, 5), features(5, 5), features(20, 1), features(10, 1, run=8)]
    assert list(acknowledgements(Delivery("h1", message) for message in messages)) == [
        ("h1", wire.Ack(7, ((0, 10), (20, 21)))),
        ("h1", wire.Ack(8, ((10, 11),))),
    ]


def test_health_gives_level_peak_loss_and_clipping_since_a_node_began(center):
    def messages_for(second):
        flags = Flag.PRESENT | Flag.CLIPPED * (second == 5)
        return [] if second < 4 or second == 6 else [features(25 * second, flags=flags)]

    health, _ = health_after(center, 9, messages_for)
    assert (health["state"], health["level_db"]) == ("healthy", 100)
    assert (health["loss"], health["clipping"]) == (0.2, 0.25)


def test_a_node_is_waited_for_and_then_has_failed(center):
    reports = [center.report(START_S + second, None)["nodes"]["h2"] for second in (1, 11)]
    assert [(node["state"], node["loss"]) for node in reports] == [
        ("waiting", None),
        ("failed", None),
    ]


def test_the_clock_offset_is_the_promptest_reading_until_the_clock_moves(center):
    for offset_s, trip_s, shown_s in [(0.01, 0.002, 0.01), (-0.03, 0.1, 0.01), (0.3, 0.05, 0.3)]:
        center.receive("h1", wire.encode(wire.Status(0.0, offset_s, trip_s, None)), START_S)
        assert center.report(START_S, None)["nodes"]["h1"]["clock_offset_s"] == shown_s


def test_a_backlog_from_before_a_quick_restart_is_no_second_process(center):
    old, new = features(0, 10, run=7), features(20, 3, run=50)
    messages = [old, new, features(10, 5, run=7), features(23, 2, run=50)]
    health, fix = health_after(center, 1, lambda _: messages)
    assert (health["fault"], fix.nodes) == (None, 1)


def test_a_warning_or_a_clock_200_ms_off_degrades_a_node_that_is_still_used(center):
    for status, words in [
        (wire.Status(0.0, 0.001, 0.001, None, "its card is full"), "its card is full"),
        (wire.Status(0.0, 0.2, 0.001, None), "over 0.1 s ahead"),
    ]:
        center.receive("h1", wire.encode(status), START_S + 1)
        center.receive("h1", wire.encode(features(0)), START_S + 1)
        health = center.report(START_S + 1, None)["nodes"]["h1"]
        assert (health["state"], words in health["fault"]) == ("degraded", True)


def sea_messages(site, seconds):
    """For each second, every node's message."""
    audio = audio_of(simulation(site, seed=2, duration_s=seconds))
    heard = {
        node_id: Framer.for_node(site, node_id).push(block(channel, 16_000)).records
        for node_id, channel in zip(site.node_ids, audio.T, strict=True)
    }
    return [
        {
            node_id: wire.Features(7, at, FIRST_FRAME + at, records[at : at + 25].tobytes())
            for node_id, records in heard.items()
        }
        for at in range(0, 25 * seconds, 25)
    ]


def fixes_from(center, seconds, first=0, meddle=lambda _: ()):
    fixes = []
    for second, messages in enumerate(seconds, first):
        for node_id, message in messages.items():
            for data in (wire.encode(message), *meddle(message)):
                center.receive(node_id, data, START_S + second + 1)
        fixes += center.fixes(START_S + second + 1)
    return fixes


def test_malformed_replayed_and_far_future_messages_change_no_fix(harbour, center):
    def meddle(message):
        loud = message._replace(records=frames(0, 25, 170).records.tobytes())
        shifted = [loud._replace(first_frame=loud.first_frame + n) for n in (0, -25, -250, 10**7)]
        nan = msgpack.packb([1, 3, float("nan"), 0.0, 0.0, None])
        oversized = loud._replace(records=loud.records * 11)
        return [*map(wire.encode, [message, *shifted, oversized]), nan, wire.encode(loud)[:-1]]

    seconds = sea_messages(harbour, 4)
    clean = fixes_from(Center(harbour, Tracker(harbour), START_S), seconds)
    assert [fix.status for fix in clean] == ["tracking"] * 4
    assert fixes_from(center, seconds, meddle=meddle) == clean


def test_a_restart_goes_on_from_a_fresh_memory_of_the_same_model_only(harbour, center):
    seconds, stopped = sea_messages(harbour, 6), Tracker(harbour)
    fixes_from(Center(harbour, stopped, START_S), seconds[:3])
    packed, resumed = stopped.memory.packed(stopped.model.digest), Tracker(harbour)
    resumed.resume(packed, START_S + 100)
    resumed.resume(stopped.memory.packed("another model"), START_S + 3)
    assert resumed.memory is None
    resumed.resume(packed, START_S + 3)
    after = fixes_from(Center(harbour, resumed, START_S + 3), seconds[3:], first=3)
    assert after == fixes_from(center, seconds)[3:]


def test_far_future_frames_are_never_stored_and_are_forgotten_once_the_clocks_agree(
    center, tmp_path
):
    future = wire.encode(features(25 * 86_400))
    assert center.receive("h1", future, START_S) is None
    center.receive("h1", wire.encode(wire.Status(0.0, 0.001, 0.002, None)), START_S)
    delivery = center.receive("h1", future, START_S)
    assert len(list(acknowledgements([delivery]))) == 1
    assert stored_frames(stored(tmp_path / "db", [], [delivery]), "h1") == []
