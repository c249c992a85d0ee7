"""One contract, met by all three sources. test_real_audio.py runs the card on real PortAudio."""

import sys
import threading
import time
from contextlib import ExitStack, closing
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from hydrofix.core.blocks import Block
from hydrofix.core.clock import Clock
from hydrofix.core.errors import UserError
from hydrofix.node.sources import card as card_module
from hydrofix.node.sources.bridge import BridgeSource
from hydrofix.node.sources.card import CardSource
from hydrofix.node.sources.files import FileSource
from hydrofix.sim_bridge import to_nodes
from hydrofix.sim_bridge.beats import Beat, paced
from support.processes import wait_until

RATE_HZ = 8000
AUDIO = np.random.default_rng(0).uniform(-1, 1, (RATE_HZ, 10)).astype(np.float32)
IDS, COLUMNS = ["h10", "h1"], [9, 0]


def played_live(deliver):
    def play():
        start_s = time.time()
        blocks = (Block(start_s + n * 0.04, RATE_HZ, part) for n, part in enumerate(parts))
        for block in paced(blocks, start_s, speed=1):
            deliver(block)

    parts, player = np.split(AUDIO, 25), threading.Thread(target=play)
    player.start()
    return player


class FakeCard:
    """Stands in for sounddevice, with what PulseAudio cannot show: one rate, one open, overflow."""

    PortAudioError = type("PortAudioError", (Exception,), {})

    def __init__(self):
        self.active, self.is_dead, self.lose_block, self._count = False, False, None, 0

    def _initialize(self):
        """The card keeps its number."""

    _terminate = _initialize

    def query_devices(self, name, kind):
        return {"name": name, "index": 3, "max_input_channels": 10, "default_samplerate": 8000.0}

    def check_input_settings(self, device, samplerate):
        if samplerate != RATE_HZ:
            raise self.PortAudioError("Invalid sample rate")

    def InputStream(self, samplerate, device, callback, **_):  # noqa: N802
        self.check_input_settings(device, samplerate)
        if self.active:
            raise self.PortAudioError("Device unavailable")
        self.active, self._callback, self._opened_dead = True, callback, self.is_dead
        return self

    def start(self):
        self._player = played_live(self._deliver)

    def close(self):
        self.active = self.is_dead = False
        self._player.join()

    def _deliver(self, block):
        self._count += 1
        if self._count != self.lose_block:
            overflow = self._count - 1 == self.lose_block
            samples = block.samples * (not self._opened_dead)
            self._callback(samples, 320, None, SimpleNamespace(input_overflow=overflow))


@pytest.fixture
def card(monkeypatch):
    monkeypatch.setitem(sys.modules, "sounddevice", fake := FakeCard())
    return fake


@pytest.fixture(params=["card", "file", "bridge"])
def source(request, site, tmp_path, card, monkeypatch):
    with ExitStack() as stack:
        if request.param == "card":
            opened = CardSource("usb", IDS, COLUMNS, None, Clock())
        elif request.param == "file":
            soundfile.write(tmp_path / "all.wav", AUDIO, RATE_HZ, "FLOAT")
            opened = FileSource(site, IDS, [tmp_path / "all.wav"], None, Clock(), time.time())
        else:
            monkeypatch.setattr(to_nodes, "PATIENCE_S", 0.5)
            bridge = stack.enter_context(closing(to_nodes.Bridge(site)))
            opened = BridgeSource(site, IDS, Clock())
            assert bridge.await_nodes() == 2
            stack.callback(
                played_live(lambda block: bridge.publish(Beat.of(block, site.node_ids))).join
            )
        yield stack.enter_context(closing(opened))


def listen(source, count):
    heard = []

    def enough():
        for node_id, block in source.read() or []:
            assert time.time() - 5 < block.end_s <= time.time() + 0.001
            heard.append((node_id, block))
        return len(heard) >= count * len(IDS)

    wait_until(enough)
    return {one: [block for node_id, block in heard if node_id == one] for one in IDS}


def test_each_node_gets_its_own_channel_whole_seamless_and_on_utc(source):
    for blocks, column in zip(listen(source, 25).values(), COLUMNS, strict=True):
        assert {block.rate_hz for block in blocks} == {RATE_HZ}
        assert (np.concatenate([block.samples for block in blocks]) == AUDIO[:, [column]]).all()
        assert all(abs(b.start_s - a.end_s) < 1e-6 for a, b in pairwise(blocks))


def test_a_cards_overflow_leaves_a_gap_and_loses_no_other_audio(card):
    card.lose_block = 4
    with closing(CardSource("usb", IDS, COLUMNS, None, Clock())) as source:
        blocks = listen(source, 24)["h1"]
    assert blocks[3].start_s - blocks[2].end_s == pytest.approx(0.04, abs=0.03)


def test_a_card_that_gives_only_zeros_is_opened_again(card, monkeypatch):
    monkeypatch.setattr(card_module, "ZEROS_S", 0.5)
    card.is_dead = True
    with closing(CardSource("usb", IDS, COLUMNS, None, Clock())) as source:
        wait_until(lambda: any(block.samples.any() for _, block in source.read()))


def test_a_second_open_of_a_card_says_how_to_share_it(card):
    first = CardSource("usb", ["h1"], [0], None, Clock())
    with closing(first), pytest.raises(UserError, match="--id h1,h2 --channels 1,2"):
        CardSource("usb", ["h2"], [1], None, Clock())


def test_each_node_plays_the_file_named_for_it_at_its_own_time(site, tmp_path):
    paths = [tmp_path / "h1_20270102T100000Z.wav", tmp_path / "h10_20270102T100030Z.wav"]
    for path, column in zip(paths, [0, 9], strict=True):
        soundfile.write(path, AUDIO[:, column], RATE_HZ, "FLOAT")
    with closing(FileSource(site, ["h10"], paths, None, Clock(), start_s=1000)) as source:
        _, block = source.read()[0]
    assert (block.start_s, block.samples[0, 0]) == (1030, AUDIO[0, 9])


def test_nodes_that_start_a_replay_at_different_times_keep_in_step(site, tmp_path):
    soundfile.write(tmp_path / "all.wav", np.tile(AUDIO, (20, 1)), RATE_HZ)
    clock, starts_s = Clock(), []
    with ExitStack() as stack:
        for node_id in IDS:
            source = FileSource(site, [node_id], [tmp_path / "all.wav"], None, clock)
            stack.enter_context(closing(source))
            clock.set(clock.now_s() + 5)
            starts_s.append(source.read()[0][1].start_s)
    assert starts_s[0] == starts_s[1]
