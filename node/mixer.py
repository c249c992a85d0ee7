"""Keeping a card's gain where it was set, through ALSA's amixer.

A USB card returns from a power cut at its factory gain, often with automatic gain on, and either
would undo the calibration.
"""

import json
import logging
import re
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from hydrofix.core.errors import UserError
from hydrofix.core.files import replacing

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
NUMBERED = re.compile(r" \((hw:\d+),\d+\)$")
SERVERS = {"pulse", "pipewire"}
AUTOMATIC = re.compile(r"\bAGC\b|Auto(matic)? Gain|\bALC\b", re.IGNORECASE)
GAIN = re.compile(r"Capture (Volume|Switch)|Boost|PGA|ADC.*Volume")
CONTROL = re.compile(
    r"^numid=\d+,(iface=MIXER,name='.*)\n\s+; type=(\w+),access=.w.*\n"
    r"(?:\s+;.*\n)*\s+: values=(.*)",
    re.MULTILINE,
)


class Control(NamedTuple):
    name: str
    """As `amixer cset` takes it."""
    kind: str
    values: str

    @property
    def is_automatic_gain(self) -> bool:
        return self.kind == "BOOLEAN" and bool(AUTOMATIC.search(self.name))


@lru_cache(maxsize=8)  # a failing card is opened again and again
def _warn_once(cause: str) -> None:
    log.warning("The card's gain cannot be held: %s.", cause)


class Mixer:
    def __init__(self, device_name: str) -> None:
        """PortAudio's name for the device, such as `USB Audio: - (hw:1,0)`."""
        numbered = NUMBERED.search(device_name)
        self._device = numbered[1] if numbered else device_name if device_name in SERVERS else None
        self._card = NUMBERED.sub("", device_name)  # the number changes at reboot

    def controls(self) -> list[Control]:
        """Raises UserError."""
        if self._device is None:
            raise UserError(f"{self._card!r} names no one card. Choose one with (hw:…) in its name")
        return [Control(*found) for found in CONTROL.findall(self._amixer("contents"))]

    def hold(self, path: Path) -> None:
        """Turn automatic gain off, and set the gains in `path`, or note them if it has none."""
        try:
            controls = self.controls()
            noted = self._noted(path)
            for control in controls:
                wanted = noted.get(control.name, control.values) if noted else control.values
                wanted = (
                    control.values.replace("on", "off") if control.is_automatic_gain else wanted
                )
                if wanted != control.values:
                    self._amixer("cset", control.name, wanted)
                    log.info("Set %s to %s, from %s.", control.name, wanted, control.values)
            if noted is None:
                gains = {one.name: one.values for one in controls if GAIN.search(one.name)}
                with replacing(path) as draft:
                    saved = {"version": FORMAT_VERSION, "card": self._card, "gains": gains}
                    draft.write_text(json.dumps(saved, indent=2))
                log.info("The card's gain is noted in %s. Delete that to change it.", path)
        except (UserError, OSError) as error:
            _warn_once(str(error).rstrip("."))

    def _noted(self, path: Path) -> dict[str, str] | None:
        if not path.exists():
            return None
        try:
            saved = json.loads(path.read_bytes())
            if saved["version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer hydrofix")
            gains = {name: str(values) for name, values in saved["gains"].items()}
            return gains if saved["card"] == self._card else None
        except ValueError, LookupError, TypeError, AttributeError:
            raise UserError(f"{path} is damaged. Set the gain, and delete that file") from None

    def _amixer(self, *arguments: str) -> str:
        command = ["amixer", "-D", str(self._device), "--", *arguments]
        try:
            return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True, timeout=3)
        except FileNotFoundError:
            raise UserError("amixer is missing. Run `sudo apt install alsa-utils`") from None
        except subprocess.SubprocessError:
            raise UserError(f"`{' '.join(command)}` failed") from None
