"""Finding a sound card, for the node that records and the bridge that plays."""

import threading
from contextlib import suppress
from typing import Any, Literal

from hydrofix.core.errors import UserError

IN_USE = threading.Lock()
"""Held while a stream is open that restarting PortAudio would pull from under its thread."""


def portaudio() -> Any:
    """The sounddevice module. It is imported late, since nothing else needs PortAudio."""
    try:
        import sounddevice
    except OSError:
        raise UserError(
            "Sound cards need the PortAudio library, which is missing. "
            "On Debian or Raspberry Pi OS: sudo apt install libportaudio2"
        ) from None
    return sounddevice


def list_devices_again() -> None:
    """PortAudio lists devices only as it starts, and a card may return with a new number."""
    sounddevice = portaudio()
    with IN_USE:
        with suppress(sounddevice.PortAudioError):
            sounddevice._terminate()
        sounddevice._initialize()


def list_inputs() -> list[dict[str, Any]]:
    return [device for device in portaudio().query_devices() if device["max_input_channels"]]


def find_device(name: str, kind: Literal["input", "output"], channels: int) -> dict[str, Any]:
    """The one device whose name holds these words. Numbers are no use: they change at reboot."""
    sounddevice = portaudio()
    count_key = f"max_{kind}_channels"
    try:
        device: dict[str, Any] = sounddevice.query_devices(name, kind)
    except ValueError as error:
        if str(error).startswith("Multiple"):
            raise UserError(f"{error}\nGive more of the name.") from None
        names = [repr(found["name"]) for found in sounddevice.query_devices() if found[count_key]]
        raise UserError(
            f"No {kind} device matches {name!r}. Check that it is plugged in, and that no other "
            f"program holds it. Devices found: {', '.join(names) or 'none'}."
        ) from None
    if device[count_key] < channels:
        raise UserError(
            f"{device['name']!r} has {device[count_key]} {kind} channel(s), but {channels} are "
            "needed. Choose other channels or another device."
        )
    return device
