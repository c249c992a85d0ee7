"""A private PulseAudio server whose null sinks stand in for a ten-channel card and a projector."""

import os
import subprocess
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

from support.processes import wait_until

# Without a map, the channels are mixed.
CHANNELS = (
    "front-left,front-right,rear-left,rear-right,front-center,lfe,side-left,side-right,aux0,aux1"
)


class Pulse(AbstractContextManager):
    def __init__(self):
        self._home = tempfile.TemporaryDirectory()  # a socket's path must be short
        self._socket = Path(self._home.name) / "pulse.sock"
        self.env = os.environ | {
            "HOME": self._home.name,
            "XDG_RUNTIME_DIR": self._home.name,
            "PULSE_SINK": "sea",
            "PULSE_SOURCE": "sea.monitor",
            "PULSE_SERVER": f"unix:{self._socket}",
        }
        self.start()

    def start(self):
        self._socket.unlink(missing_ok=True)
        modules = [
            "module-null-sink sink_name=sea format=float32le rate=48000 norewinds=1 "
            f"channels=10 channel_map={CHANNELS}",
            "module-null-sink sink_name=projector format=float32le rate=48000 norewinds=1 "
            "channels=1",
            f"module-native-protocol-unix socket={self._socket} auth-anonymous=1",
        ]
        options = "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --disable-shm"
        self._server = subprocess.Popen(
            ["pulseaudio", *options.split(), *(f"--load={module}" for module in modules)],
            env=self.env,
            stderr=subprocess.DEVNULL,
        )
        wait_until(self._socket.exists)

    def send_signal(self, number):
        self._server.send_signal(number)

    def kill(self):
        self._server.kill()
        self._server.wait()

    def __exit__(self, *_):
        self.kill()
        self._home.cleanup()
