import os
import shutil
from ctypes.util import find_library
from pathlib import Path

import pytest
from hypothesis import settings

from hydrofix.cli.demo_network import site_on_free_ports
from support.browser import Browser
from support.network import Feed
from support.processes import Daemons
from support.pulse import Pulse
from support.sites import without_pinger

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# Networks mostly wait, and need the processor at once when they do not. So they run in two queues,
# and all else runs in three more that give way to them.
QUEUES = {
    "rig": ("scenarios", "real_audio", "field", "demo", "installs"),
    "live": ("api", "console", "live", "outputs", "pings"),
}


def queue_of(item):
    folder, name = item.path.parent.name, item.path.stem.removeprefix("test_")
    if folder != "commands":
        return "models" if folder == "models" else "parts"
    return next((queue for queue, names in QUEUES.items() if name in names), "rest")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(queue_of(item)))


def pytest_runtest_setup(item):
    if queue_of(item) not in QUEUES and os.environ.get("PYTEST_XDIST_WORKER"):
        os.setpriority(os.PRIO_PROCESS, 0, 19)


@pytest.fixture(scope="session")
def shared_data():
    """Real recordings and reference values, which may not be redistributed."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside data set is not at ../shared/data")
    return folder


@pytest.fixture(scope="session")
def harbour(tmp_path_factory):
    """For tests that neither change the site nor run daemons on it."""
    return without_pinger(site_on_free_ports(tmp_path_factory.mktemp("harbour"), "harbour"))


@pytest.fixture
def site(tmp_path):
    """Most tests can spare the process that searches for walls."""
    return without_pinger(site_on_free_ports(tmp_path / "site", "harbour"))


@pytest.fixture
def tank(tmp_path):
    return site_on_free_ports(tmp_path / "tank", "tank")


@pytest.fixture
def start(tmp_path):
    with Daemons(tmp_path) as daemons:
        yield daemons


@pytest.fixture
def feed(site):
    with Feed(site) as listener:
        yield listener


def require(present, packages):
    if not present:
        give_up = pytest.fail if os.environ.get("HYDROFIX_REQUIRE_ALL") else pytest.skip
        give_up(f"needs: apt install {packages}")


@pytest.fixture
def needs():
    return lambda program, package: require(shutil.which(program), package)


@pytest.fixture
def pulse():
    present = shutil.which("pulseaudio") and shutil.which("amixer") and find_library("portaudio")
    require(present, "alsa-utils libportaudio2 libasound2-plugins pulseaudio")
    with Pulse() as server:
        yield server


@pytest.fixture(scope="module")
def chromium():
    require(shutil.which("chromium"), "chromium")
    with Browser() as browser:
        yield browser


@pytest.fixture
def open_page(chromium):
    """Call it with an address. A script error or an outside request fails the test."""
    with chromium.session() as opener:
        yield opener
