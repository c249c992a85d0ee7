"""The command line. Each command imports what it needs as it runs, so that all start quickly."""

import logging
import os
import signal
import sys
import threading
from typing import Annotated

import typer

from hydrofix.cli import demo, export, field, live, pings, recorded, simulate, sites, watch
from hydrofix.core.errors import UserError

app = typer.Typer(
    help="Track a vessel and find walls, live, with a few cheap hydrophones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(demo.demo, sites.init, live.node, live.fusion, watch.watch, export.export, simulate.sim),
    *(recorded.levels, recorded.track, recorded.score, sites.train, sites.calibrate),
    *(pings.ping, pings.boundaries, sites.train_boundaries),
    *(field.enroll, field.revoke, field.devices, field.doctor),
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hydrofix {version('hydrofix')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
    stop_with_stdin: Annotated[bool, typer.Option("--stop-with-stdin", hidden=True)] = False,
) -> None:
    if stop_with_stdin:
        threading.Thread(target=_stop_at_end_of_input, daemon=True).start()


def _stop_at_end_of_input() -> None:
    """The demo holds its children's input open, so they end with it even if it is killed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    # The matrices are tiny, so a pool of threads would only spin on a small board's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hydrofix").setLevel(logging.INFO)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        app(prog_name="hydrofix")
    except UserError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(f"{error.filename or 'A file or port'} cannot be used: {error.strerror or error}.")


def _fail(message: str, exit_code: int = UserError.exit_code) -> None:
    print(f"hydrofix: {message}", file=sys.stderr)
    sys.exit(exit_code)
