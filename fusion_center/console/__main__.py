"""The console's process. It ends when its input does, even if the fusion center is killed."""

import logging
import os
import pickle
import sys
import threading
from collections.abc import Callable

farewells: list[Callable[[], None]] = []


def _stop_at_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    for farewell in farewells:
        farewell()
    os._exit(0)


if __name__ == "__main__":
    # Watching begins before the slow imports, so that the ports are free for a quick restart.
    brief = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    os.nice(5)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hydrofix").setLevel(logging.INFO)

    from hydrofix.fusion_center.console.server import serve

    serve(pickle.loads(brief), farewells.append)
