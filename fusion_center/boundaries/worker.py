"""Searching a ping's audio in a process of its own, so that no fix waits for it."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from hydrofix.core.blocks import Block
from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.fusion_center.boundaries.outcome import Outcome

LONGEST_SEARCH_S = 60


class Worker:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._courier = ThreadPoolExecutor(1)  # a full pipe blocks whoever writes to it
        self._job: Future[Outcome] | None = None
        self._start()

    @property
    def busy(self) -> bool:
        return self._job is not None

    def submit(
        self, time_s: float, channels: list[Block | None], emitter_m: Sequence[float]
    ) -> None:
        self._job = self._courier.submit(self._search, time_s, channels, emitter_m)

    def outcome(self) -> Outcome | None:
        if self._job is None or not self._job.done():
            return None
        job, self._job = self._job, None
        return job.result()

    def close(self) -> None:
        self._process.kill()
        self._courier.shutdown()
        self._process.kill()
        self._process.communicate()

    def _start(self) -> None:
        # It ends when its input does, even if this process is killed.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,
        )
        if complaint := self._ask(self._site):
            self._process.communicate()
            raise UserError(complaint)

    def _search(
        self, time_s: float, channels: list[Block | None], emitter_m: Sequence[float]
    ) -> Outcome:
        try:
            if self._process.poll() is not None:
                self._start()
            outcome: Outcome = self._ask((time_s, channels, emitter_m))
        except UserError as error:
            return Outcome.failed(time_s, str(error))
        return outcome

    def _ask(self, question: object) -> Any:
        process = self._process
        assert process.stdin is not None
        assert process.stdout is not None
        watchdog = threading.Timer(LONGEST_SEARCH_S, process.kill)
        watchdog.start()
        try:
            _send(question, process.stdin)
            return pickle.load(process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            process.wait()
            raise UserError("The search for walls was killed, or took over a minute.") from None
        finally:
            watchdog.cancel()


def _send(value: object, pipe: IO[bytes]) -> None:
    pickle.dump(value, pipe)
    pipe.flush()


def _serve(questions: IO[bytes], answers: IO[bytes]) -> None:
    from hydrofix.fusion_center.boundaries.survey import Surveyor

    try:
        surveyor = Surveyor(site := pickle.load(questions))
    except UserError as error:
        _send(str(error), answers)
        return
    _send(None, answers)
    os.nice(10)
    while True:
        time_s, channels, emitter_m = pickle.load(questions)
        try:
            heard = surveyor.hear(channels, None, emitter_m)
            _send(surveyor.survey([heard]).outcome(time_s, site), answers)
        except UserError as error:
            _send(Outcome.failed(time_s, str(error)), answers)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        _serve(sys.stdin.buffer, sys.stdout.buffer)
