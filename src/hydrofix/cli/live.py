"""Commands of the live network: `node` and `fusion`."""

from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import (
    UNTIL_STOPPED,
    DatabasePath,
    ModelPath,
    Rate,
    SitePath,
    start_time_s,
)
from hydrofix.core.errors import UserError


def node(
    site_path: SitePath,
    ids: Annotated[str, typer.Option("--id", metavar="ID[,ID…]", help="As in the site file.")],
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Record from the card with this in its name.")
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--file", metavar="AUDIO", help="Play a file or a folder. May be repeated."),
    ] = None,
    sim: Annotated[bool, typer.Option("--sim", help="Listen to `hydrofix sim`.")] = False,
    channels: Annotated[
        str | None, typer.Option(metavar="1,2,…", help="Each id's channel of the card or file.")
    ] = None,
    rate: Rate = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="When to begin playing --file.")
    ] = None,
    projector_name: Annotated[
        str | None,
        typer.Option("--projector", metavar="NAME", help="Play pings through this card."),
    ] = None,
    projector_channel: Annotated[int, typer.Option(metavar="N", min=1, max=256)] = 1,
) -> None:
    """Turn one hydrophone, or several on one card, into features for the fusion center."""
    from hydrofix.core.clock import Clock
    from hydrofix.core.site import load_site
    from hydrofix.node.daemon import NodeDaemon
    from hydrofix.node.projector import Projector
    from hydrofix.node.sources.base import Source

    if [device is not None, bool(files), sim].count(True) != 1:
        raise UserError("A node needs one source. Give --device NAME, --file AUDIO or --sim.")
    if ((rate or projector_name) and device is None) or (start and not files) or (channels and sim):
        raise UserError(
            "--rate and --projector go with --device, --start with --file, --channels with either."
        )
    site, clock = load_site(site_path), Clock()
    node_ids = [site.node_ids[site.index_of(name.strip())] for name in ids.split(",")]
    if len(set(node_ids)) < len(node_ids):
        raise UserError(f"--id {ids} names a node twice. Name each once.")
    columns = _columns(channels, len(node_ids)) if channels else None

    with UNTIL_STOPPED:
        projector = None
        if projector_name:
            projector = Projector(site, projector_name, projector_channel, clock)
        daemon = NodeDaemon(site, node_ids, clock, projector)
        source: Source
        if device is not None:
            from hydrofix.node.sources.card import CardSource

            source = CardSource(
                device, node_ids, columns or range(len(node_ids)), rate, clock, projector
            )
        elif files:
            from hydrofix.node.sources.files import FileSource

            start_s = start_time_s(start, site) if start else None
            source = FileSource(site, node_ids, files, columns, clock, start_s)
        else:
            from hydrofix.node.sources.bridge import BridgeSource

            source = BridgeSource(site, node_ids, clock)
        daemon.run(source)


def fusion(
    site_path: SitePath,
    database: DatabasePath = None,
    sim: Annotated[
        bool,
        typer.Option("--sim", help="Keep the bridge's time, and store in SITE/simulation.sqlite."),
    ] = False,
    model: ModelPath = None,
    ping_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A U-Net, in place of the site's.")
    ] = None,
) -> None:
    """Run the fusion center: track, ping, store, and serve the console."""
    from hydrofix.core.site import load_site
    from hydrofix.fusion_center.daemon import FusionDaemon

    with UNTIL_STOPPED:
        FusionDaemon(load_site(site_path).with_models(model, ping_model), database, sim).run()


def _columns(channels: str, count: int) -> list[int]:
    numbers = [int(part) if part.strip().isdecimal() else 0 for part in channels.split(",")]
    if min(numbers) < 1 or not len(set(numbers)) == len(numbers) == count:
        raise UserError(
            f"--channels {channels} does not fit {count} id(s). "
            "Give each id a channel of its own, counting from 1."
        )
    return [number - 1 for number in numbers]
