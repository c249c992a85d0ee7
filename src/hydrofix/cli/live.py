"""Commands of the live network: `node` and `fusion`."""

import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import (
    UNTIL_STOPPED,
    Channels,
    DatabasePath,
    Ids,
    ModelPath,
    Rate,
    SitePath,
    chosen_columns,
    chosen_ids,
    positive,
    start_time_s,
)
from hydrofix.core.errors import UserError

log = logging.getLogger(__name__)

AWAIT_CARD = "--await-card"


def node(
    site_path: SitePath,
    ids: Ids,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Record from the card with this in its name.")
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--file", metavar="AUDIO", help="Play a file or a folder. May be repeated."),
    ] = None,
    sim: Annotated[bool, typer.Option("--sim", help="Listen to `hydrofix sim`.")] = False,
    channels: Channels = None,
    rate: Rate = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="When to begin playing --file.")
    ] = None,
    projector_name: Annotated[
        str | None,
        typer.Option("--projector", metavar="NAME", help="Play pings through this card."),
    ] = None,
    projector_channel: Annotated[int, typer.Option(metavar="N", min=1, max=256)] = 1,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also record the audio there, as FLAC.")
    ] = None,
    record_gb: Annotated[
        float, typer.Option(metavar="GB", callback=positive, help="Delete the oldest beyond this.")
    ] = 8,
    await_card: Annotated[bool, typer.Option(AWAIT_CARD, hidden=True)] = False,
) -> None:
    """Turn one hydrophone, or several on one card, into features for the fusion center."""
    from hydrofix.core.clock import Clock
    from hydrofix.core.service import is_a_service
    from hydrofix.core.site import load_site
    from hydrofix.core.sound_card import find_device
    from hydrofix.node.daemon import NodeDaemon
    from hydrofix.node.projector import Projector
    from hydrofix.node.sources.base import Source, WedgedError, state_folder

    if [device is not None, bool(files), sim].count(True) != 1:
        raise UserError("A node needs one source. Give --device NAME, --file AUDIO or --sim.")
    if ((rate or projector_name) and device is None) or (start and not files) or (channels and sim):
        raise UserError(
            "--rate and --projector go with --device, --start with --file, --channels with either."
        )
    site, clock = load_site(site_path), Clock()
    node_ids = chosen_ids(site, ids)
    columns = chosen_columns(channels, len(node_ids)) if channels else None
    kind = "sim" if sim else "file" if files else "card"
    folders = {node_id: state_folder(site, node_id, kind) for node_id in node_ids}

    with UNTIL_STOPPED:
        projector = recorder = None
        # With no one at a keyboard to read a refusal, the shore is told instead.
        is_patient = await_card or is_a_service()
        if projector_name:
            projector = Projector(site, projector_name, projector_channel, clock)
            if not is_patient:
                find_device(projector_name, "output", projector_channel)
        if record:
            from hydrofix.node.recorder import Recorder

            recorder = Recorder(record, node_ids, 1e9 * record_gb)
        daemon = NodeDaemon(site, folders, clock, projector, recorder)
        source: Source
        if device is not None:
            from hydrofix.node.sources.card import CardSource

            columns, gains = columns or [*range(len(node_ids))], folders[node_ids[0]] / "mixer.json"
            source = CardSource(
                device, node_ids, columns, rate, clock, projector, gains, is_patient
            )
        elif files:
            from hydrofix.node.sources.files import FileSource

            start_s = start_time_s(start, site) if start else None
            source = FileSource(site, node_ids, files, columns, clock, start_s)
        else:
            from hydrofix.node.sources.bridge import BridgeSource

            source = BridgeSource(site, node_ids, clock)
        try:
            daemon.run(source)
        except WedgedError:
            log.warning("The sound card hangs. Starting afresh, to open it again.")
            os.execv(sys.executable, [*sys.orig_argv, *[AWAIT_CARD] * (not await_card)])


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
