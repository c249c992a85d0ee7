"""Gains through the real amixer on PulseAudio. For automatic gain, a script stands in."""

import os
import subprocess

from hydrofix.node.mixer import Mixer

USB_CARD = """numid=3,iface=MIXER,name='Mic Playback Volume'
  ; type=INTEGER,access=rw---R--,values=1,min=0,max=31,step=0
  : values=16
numid=8,iface=MIXER,name='Mic Capture Volume'
  ; type=INTEGER,access=rw---R--,values=1,min=0,max=35,step=0
  : values=GAIN
  | dBminmax-min=-12.00dB,max=23.00dB
numid=9,iface=MIXER,name='Auto Gain Control'
  ; type=BOOLEAN,access=rw------,values=1
  : values=on
numid=2,iface=PCM,name='Capture Channel Map'
  ; type=INTEGER,access=r--v-R--,values=1,min=0,max=36,step=0
  : values=0
"""


def test_the_first_gain_is_restored_at_each_later_opening(pulse, tmp_path, monkeypatch):
    for key in ("HOME", "XDG_RUNTIME_DIR", "PULSE_SERVER"):
        monkeypatch.setenv(key, pulse.env[key])
    for volume in ("40000", "65536"):
        command = ["amixer", "-q", "-D", "pulse", "cset", "name='Capture Volume'", volume]
        subprocess.run(command, check=True)
        Mixer("pulse").hold(tmp_path / "mixer.json")
    (gain,) = (one for one in Mixer("pulse").controls() if "Capture Volume" in one.name)
    assert set(gain.values.split(",")) == {"40000"}


def test_automatic_gain_is_turned_off_and_a_renumbered_card_gets_its_gain(tmp_path, monkeypatch):
    script = (
        f'#!/bin/sh\ncd {tmp_path}\nif [ $4 = cset ]; then echo "$@" >>set; else cat listing; fi\n'
    )
    (tmp_path / "amixer").write_text(script)
    (tmp_path / "amixer").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    for name, gain in [
        ("USB: - (hw:1,0)", "20"),
        ("USB: - (hw:2,0)", "35"),
        ("Other (hw:2,0)", "9"),
    ]:
        (tmp_path / "listing").write_text(USB_CARD.replace("GAIN", gain))
        Mixer(name).hold(tmp_path / "mixer.json")
    assert (tmp_path / "set").read_text().replace(
        " -- cset iface=MIXER,name=", " "
    ).splitlines() == [
        "-D hw:1 'Auto Gain Control' off",
        "-D hw:2 'Mic Capture Volume' 20",
        "-D hw:2 'Auto Gain Control' off",
        "-D hw:2 'Auto Gain Control' off",
    ]
