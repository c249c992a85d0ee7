"""A user's mistake exits with 2 and one line that names the cause."""

import os
import socket

import pytest

from support.processes import refusal


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fusion nowhere", "no site at nowhere"),
        ("init new --preset lake", "no preset 'lake'"),
        ("node site --id h11 --sim", "no node 'h11'"),
        ("node site --id h1", "needs one source"),
        ("node site --id h1,h2 --device usb --channels 1", "a channel of its own"),
        ("node site --id h1 --file notes.wav", "notes.wav"),
        ("levels notes.wav", "notes.wav"),
        ("levels absent.wav", "absent.wav"),
        ("track site notes.wav", "notes.wav"),
        ("sim site --source notes.wav", "notes.wav"),
        ("sim site --render .", "already holds recordings"),
        ("score absent.jsonl truth.csv", "absent.jsonl"),
        ("train site --output nowhere/model.onnx", "nowhere/model.onnx"),
        ("train site --fine-tune", "need measurements"),
        ("calibrate site notes.wav --truth absent.gpx", "notes.wav"),
        ("track site notes.wav --model absent.onnx", "no model at"),
        ("fusion site --model notes.wav", "is no ONNX model"),
    ],
)
def test_arguments_and_files(site, tmp_path, command, words):
    (tmp_path / "notes.wav").write_text("no audio")
    assert words in refusal(*command.split(), cwd=tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("noise_db", "nois_db", "sea, nois_db: there is no such key"),
        ("[0, 200, -14]", "[50, 200, -14]", "node h2 is 50.0 m from where it was in training"),
    ],
)
def test_a_bad_site_file_or_a_model_for_another_site(site, old, new, words):
    file = site.folder / "site.toml"
    file.write_text(file.read_text().replace(old, new))
    assert words in refusal("fusion", file)


@pytest.mark.parametrize(
    ("command", "key"), [("fusion", "port"), ("fusion", "feed_port"), ("sim", "bridge_port")]
)
def test_a_busy_port(site, command, key):
    port = getattr(site.network, key)
    with socket.create_server(("127.0.0.1", port)):
        message = refusal(command, site.folder)
    assert f"Port {port} is already in use" in message
    assert f"change {key} under" in message


def test_no_portaudio(harbour, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes.util\nctypes.util.find_library = lambda name: None"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    message = refusal("node", harbour.folder, "--id", "h1", "--device", "usb", env=env)
    assert "apt install libportaudio2" in message
