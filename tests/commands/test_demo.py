import shutil
import signal
from pathlib import Path

import psutil
import pytest

from support.processes import wait_until


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_fourteen_processes_track_and_none_outlives_the_demo(start, ending):
    demo = start("demo", "--seed", 2)
    first = wait_until(
        lambda: [fix for fix in demo.results if fix.get("status") and fix["nodes"] == 10]
    )[0]
    assert first["status"] == "tracking"
    assert first["error_m"] < 50
    walls = wait_until(lambda: [one["map"] for one in demo.results if "map" in one])[0]
    assert [abs(wall["error_m"]) < 1 for wall in walls] == [True] * 3
    children = psutil.Process(demo.process.pid).children(recursive=True)
    folder = Path(children[0].cmdline()[6])
    assert (len(children), (folder / "site.toml").exists()) == (14, True)
    demo.process.send_signal(ending)

    def has_ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    if ending == signal.SIGINT:
        assert demo.process.wait(15) == 0
        assert all(map(has_ended, children))
        assert not folder.exists()
    else:
        wait_until(lambda: all(map(has_ended, children)), limit_s=10)
        shutil.rmtree(folder)
