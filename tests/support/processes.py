"""Running hydrofix's commands as users do."""

import json
import re
import signal
import subprocess
import sys
import time
from contextlib import AbstractContextManager

import psutil

HYDROFIX = [sys.executable, "-P", "-m", "hydrofix"]


def run(*arguments, timeout=280, **options):
    command = [*HYDROFIX, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def results(*arguments, **options):
    done = run(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def checks(*arguments, exit_code=0, **options):
    """What `doctor` or a scenario found, by name. With None, any verdicts will do."""
    done = run(*arguments, **options)
    assert done.returncode in ({0, 1} if exit_code is None else {exit_code}), (
        done.stdout + done.stderr
    )
    assert "Traceback" not in done.stderr
    return {check["name"]: check for check in map(json.loads, done.stdout.splitlines())}


def refusal(*arguments, **options):
    """The one line that a user's mistake gives."""
    done = run(*arguments, **options)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    (line,) = done.stderr.splitlines()
    return line


def wait_until(condition, limit_s=30):
    until_s = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < until_s, "waited in vain"
        time.sleep(0.02)
    return result


class Daemon:
    def __init__(self, arguments, stem, env):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [*HYDROFIX, *map(str, arguments)], stdout=out, stderr=err, env=env
            )

    @property
    def log(self):
        return self._err.read_text()

    @property
    def results(self):
        return [json.loads(line) for line in self._out.read_text().split("\n")[:-1]]

    def await_log(self, words):
        wait_until(lambda: words in self.log or self.process.poll() is not None)
        assert words in self.log
        return self

    def child(self, word):
        """Its helper process that has this word in its command."""
        children = psutil.Process(self.process.pid).children()
        (found,) = (one for one in children if word in " ".join(one.cmdline()[-1:]))
        return found

    @property
    def console(self):
        """The address that it printed."""
        return re.search(r"http://\S+", self.await_log("The console is at").log)[0]

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        assert self.process.wait(15) == 0, self.log


class Daemons(AbstractContextManager):
    """Call it to start a command. Whatever still runs at the end is killed."""

    def __init__(self, folder):
        self._folder, self._started = folder, []

    def __call__(self, *arguments, env=None):
        stem = self._folder / f"{len(self._started)}-{arguments[0]}"
        self._started.append(Daemon(arguments, stem, env))
        return self._started[-1]

    def __exit__(self, *_):
        for daemon in self._started:
            daemon.process.kill()
            daemon.process.wait()
        for daemon in self._started:
            print(daemon.process.args[4:], daemon.log, sep="\n")
        assert not any("Traceback" in daemon.log for daemon in self._started)
