"""The contract that a card, a file and the bridge all meet."""

from pathlib import Path
from typing import Protocol

from hydrofix.core.blocks import Block
from hydrofix.core.site import Site
from hydrofix.core.sockets import Socket

Heard = list[tuple[str, Block]]
"""Blocks of one channel, each with its node's id, in time order for each node."""


class WedgedError(Exception):
    """PortAudio hangs on the card, and only a new process can open it again."""


def state_folder(site: Site, node_id: str, kind: str) -> Path:
    """Each kind of source has its own, so that a rehearsal's frames never pass for the sea's."""
    return site.folder / "state" / kind / node_id


class Source(Protocol):
    @property
    def wakeup(self) -> Socket | int | None:
        """A socket or file descriptor that turns readable when audio arrives."""

    @property
    def fault(self) -> str | None:
        """Why no audio is coming, if the source knows."""

    def wait_s(self) -> float:
        """How soon to read again if nothing wakes the reader."""

    def read(self) -> Heard | None:
        """What is ready, without waiting. None once the audio has ended for good."""

    def close(self) -> None: ...
