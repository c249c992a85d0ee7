import io
import os
import sys

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from hydrofix.core.errors import UserError
from hydrofix.core.recordings import find_recordings, open_recording
from hydrofix.core.times import format_time, parse_zone

RATE_HZ = 8000
NOISE = np.random.default_rng(0).integers(-9000, 9000, 5 * RATE_HZ, dtype=np.int16)


def encoded(samples=NOISE, kind="WAV", subtype=None, rate_hz=RATE_HZ):
    file = io.BytesIO()
    soundfile.write(file, samples, rate_hz, subtype, format=kind)
    return file.getvalue()


def chunk(tag, body):
    return tag + len(body).to_bytes(4, "little") + body


def wav_of(*chunks):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks))


def audio_of(recording):
    return np.concatenate([block.samples for block in recording.blocks(0.3)])


WAV = encoded()
FLAC = encoded(kind="FLAC")
FMT, DATA = WAV[12:36], WAV[36:]
ODD = chunk(b"vend", b"abc")


@pytest.fixture
def opened(tmp_path):
    def write(content, name="take.wav"):
        (tmp_path / name).write_bytes(content)
        return open_recording(tmp_path / name)

    return write


@pytest.mark.parametrize(
    ("kind", "subtype", "rate_hz"),
    [
        ("WAV", "PCM_16", 8000),
        ("WAV", "FLOAT", 22_050),
        ("WAVEX", "PCM_24", 96_000),
        ("RF64", "PCM_32", 192_000),
        ("FLAC", "PCM_24", 44_100),
        ("AIFF", "PCM_16", 32_000),
    ],
)
def test_every_format_gives_the_same_samples(opened, caplog, kind, subtype, rate_hz):
    stereo = np.column_stack([NOISE, -NOISE]) / 2**15
    recording = opened(encoded(stereo, kind, subtype, rate_hz))
    assert (recording.rate_hz, recording.channels, recording.start_s) == (rate_hz, 2, None)
    assert_allclose(audio_of(recording), stereo, atol=1e-6)
    assert not caplog.messages


def test_mp3_has_no_clicks_between_blocks(opened):
    recording = opened(encoded(0.3 * np.sin(0.1 * np.arange(96_000)), "MP3", rate_hz=48_000))
    assert_allclose(audio_of(recording)[:, 0], soundfile.read(recording.path)[0], atol=1e-4)


def test_blocks_are_timed_by_the_sample_count(opened):
    blocks = list(opened(WAV, "19700101T000100Z.wav").blocks(2, first=RATE_HZ // 2))
    assert [(b.start_s, b.end_s) for b in blocks] == [(60.5, 62.5), (62.5, 64.5), (64.5, 65)]


UNUSUAL = {
    "odd chunk before fmt": wav_of(ODD, b"\0", FMT, DATA),
    "odd chunk with no pad byte": wav_of(ODD, FMT, DATA),
    "odd chunk after data": wav_of(FMT, DATA, ODD),
    "binary tag": wav_of(chunk(b"\1\2\3\4", b"ab"), FMT, DATA, ODD),
    "lengths never written": b"RIFF\0\0\0\0WAVE" + FMT + b"data\0\0\0\0" + DATA[8:],
    "FLAC never closed": FLAC[:22] + bytes(4) + FLAC[26:],
}


@pytest.mark.parametrize("form", UNUSUAL)
def test_vendor_chunks_and_unfinished_headers_lose_no_audio(opened, form):
    assert_array_equal(audio_of(opened(UNUSUAL[form]))[:, 0], NOISE / 2**15)


def test_a_cut_file_is_read_as_far_as_it_goes(opened, caplog):
    assert_array_equal(audio_of(opened(WAV[: 44 + 2 * RATE_HZ]))[:, 0], NOISE[:RATE_HZ] / 2**15)
    assert "cut short. It ends after 1.000 s" in caplog.text


def test_audio_past_a_stale_length_is_named(opened, caplog):
    assert opened(encoded(NOISE[:RATE_HZ]) + NOISE[RATE_HZ:].tobytes()).duration_s == 1
    assert "64000 bytes past the end" in caplog.text


def test_damage_is_a_gap_and_later_times_stay_right(opened, caplog):
    blocks = list(opened(FLAC[:30_000] + bytes(500) + FLAC[30_500:]).blocks(1))
    for block in blocks:
        span = slice(round(block.start_s * RATE_HZ), round(block.end_s * RATE_HZ))
        assert_array_equal(block.samples[:, 0], NOISE[span] / 2**15)
    assert blocks[-1].end_s == 5
    assert 3 * RATE_HZ < sum(len(block.samples) for block in blocks) < len(NOISE)
    assert "left as a gap" in caplog.text


def test_samples_that_are_not_numbers_are_a_gap(opened, caplog):
    samples = np.zeros(RATE_HZ)
    samples[2000:4000] = np.nan
    blocks = opened(encoded(samples, subtype="FLOAT")).blocks(1)
    assert [(block.start_s, block.end_s) for block in blocks] == [(0, 0.25), (0.5, 1)]
    assert "NaN" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf8(opened):
    assert len(audio_of(opened(WAV, os.fsdecode("blåhval.wav".encode("latin-1"))))) == len(NOISE)


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a.wav", "is empty"),
        (b"time,x,y\n", "a.wav", "is not audio"),
        (DATA, "a.raw", "is not audio"),
        (WAV[:44], "a.wav", "holds no samples"),
        (encoded(rate_hz=1000), "a.wav", "sampled at 1000 Hz"),
    ],
    ids=["empty", "text", "raw", "header only", "slow"],
)
def test_a_refusal_gives_the_file_the_cause_and_a_mend(opened, content, name, cause):
    with pytest.raises(UserError, match=rf"{name} .*{cause}.*\. [A-Z].*\.$"):
        opened(content, name)


def test_an_uneven_folder_gives_all_its_audio_once_and_names_the_rest(tmp_path, caplog):
    (tmp_path / "day").mkdir()
    files = {"a.WAV": WAV, "day/b.wav": encoded(NOISE[:2960]), "c.wav": b""}
    for name, content in {**files, "._a.WAV": b"resource fork", "notes.txt": b"calm"}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "day" / "loop").symlink_to(tmp_path)
    recordings = find_recordings([tmp_path, tmp_path / "a.WAV"])
    assert [recording.duration_s for recording in recordings] == [5, 0.37]
    [warning] = caplog.messages
    assert "c.wav is empty" in warning


@pytest.mark.parametrize(
    ("name", "cause"), [("x.wav", "^Cannot read .*x.wav: No such file"), ("", "no usable audio")]
)
def test_inputs_with_no_audio_are_refused(tmp_path, name, cause):
    with pytest.raises(UserError, match=cause):
        find_recordings([tmp_path / name])


def test_a_recorder_on_local_time_is_reported_once(tmp_path, caplog):
    for minute in range(3):
        path = tmp_path / f"7255.240601120{minute}00.wav"
        path.write_bytes(WAV)
        path.with_suffix(".log.xml").write_text(f'SamplingStartTimeUTC="2024-06-01T10:0{minute}"')
    assert format_time(find_recordings([tmp_path])[0].start_s) == "2024-06-01T10:00:00.000Z"
    [warning] = caplog.messages
    assert warning.endswith("by its name. Times disagree in 2 more.")


REAL = {
    "67416073.210610033655.flac": ("2021-06-10T03:36:54", 8000, 1),
    "A101_3.WAV": ("2018-12-31T12:40:06", 48_000, 2),
    "AMAR173.1.20190920T163858Z.wav": ("2019-09-20T16:38:58", 32_000, 1),
    "AMAR173.2.20190920T163858Z.wav": ("2019-09-20T16:38:58", 32_000, 1),
    "S4A03895_20190522_093000.wav": ("2019-05-22T09:30:00", 22_000, 1),
    "channelA_2021-10-11_13-11-09.wav": ("2021-10-11T13:11:09", 48_000, 1),
    "metadata.wav": ("2020-04-04T10:25:00", 32_000, 1),
    "umid.wav": ("2020-01-05T07:56:18", 44_100, 1),
}


@pytest.mark.parametrize("name", REAL)
def test_real_recordings(shared_data, caplog, name):
    recording = open_recording(shared_data / "recorders" / name)
    assert (format_time(recording.start_s)[:19], recording.rate_hz, recording.channels) == REAL[
        name
    ]
    whole, _ = soundfile.read(recording.path, dtype="float32", always_2d=True)
    assert np.array_equal(audio_of(recording), whole)
    assert not caplog.messages


def test_the_real_folder_in_a_zone_that_its_soundtrap_log_disputes(shared_data, caplog):
    recordings = find_recordings([shared_data / "recorders"], parse_zone("Europe/Oslo"))
    assert {recording.path.name for recording in recordings} == set(REAL)
    assert "03:36:54.000Z by its SoundTrap log, which is used" in caplog.text
