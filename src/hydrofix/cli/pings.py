"""Commands that find walls: `ping` and `boundaries`."""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import Json, ModelPath, SitePath
from hydrofix.cli.output import Printer
from hydrofix.core.errors import UserError

ANSWER_S = 5
ASK_EVERY_S = 3


def ping(site_path: SitePath, as_json: Json = False) -> None:
    """Have the running network ping now, and print the walls that it finds."""
    import zmq

    from hydrofix.core import sockets, wire
    from hydrofix.core.keys import Keys
    from hydrofix.core.site import load_site

    site = load_site(site_path)
    network, _ = site.network, site.required_ping
    with sockets.new_socket(zmq.DEALER) as socket:
        for option, value in Keys(site).credentials(None).items():
            socket.set(option, value)
        sockets.connect(socket, network.host, network.port)
        answer = None
        while not isinstance(answer, wire.Outcome):
            # Asking again joins the ping that is under way, and shows a center that has gone.
            if answer is None or not socket.poll(1000 * ASK_EVERY_S):
                socket.send(wire.encode(wire.PingNow(time.time())))
            if not socket.poll(1000 * ANSWER_S):
                raise UserError(
                    f"The fusion center at {network.host} port {network.port} does not answer. "
                    "Check that `hydrofix fusion` runs, with this site's keys."
                )
            answer = wire.decode(socket.recv())
    result = json.loads(answer.json)
    if result["type"] == "ping_failed":
        raise UserError(f"The ping failed. {result['reason']}")
    Printer(as_json)(result)


def boundaries(
    site_path: SitePath,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="AUDIO...", help="A multichannel file per ping, or a file per node."
        ),
    ],
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the images and the walls.")
    ] = None,
    model: ModelPath = None,
    as_json: Json = False,
) -> None:
    """Print the walls that a recorded ping shows.

    With several pings, --plot numbers its pictures after the first.
    """
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center.boundaries.offline import survey_files

    if plot:
        from hydrofix.fusion_center.boundaries import plot as plotting

        plotting.check_plot_path(plot)
    site, show = load_site(site_path).with_models(ping=model), Printer(as_json)
    for number, (path, survey) in enumerate(survey_files(site, inputs), start=1):
        show(survey.as_json() | ({"file": str(path)} if path else {}))
        if plot:
            plotting.plot(survey, plot.with_stem(f"{plot.stem}-{number}") if number > 1 else plot)
