"""Commands for a deployment: `enroll`, `revoke`, `devices` and `doctor`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from hydrofix.cli.options import Channels, Ids, Json, Rate, SitePath, chosen_columns, chosen_ids
from hydrofix.cli.output import Printer, show_checks

log = logging.getLogger(__name__)


def enroll(
    site_path: SitePath,
    ids: Ids,
    server: Annotated[
        str, typer.Option(metavar="HOST", help="The fusion center, as the node will reach it.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="[default: bundle-ID]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Make a folder with all that one node needs, and no other node's secret.

    Hydrophones that share a card share a bundle: name them in the order of its channels.
    """
    from hydrofix.core import enrolment
    from hydrofix.core.site import load_site
    from hydrofix.core.sockets import is_loopback

    site = load_site(site_path)
    node_ids = chosen_ids(site, ids)
    folder = (output or Path(f"bundle-{node_ids[0]}")).absolute()
    enrolment.enroll(site, node_ids, server, folder)
    Printer(as_json)({"type": "bundle", "nodes": node_ids, "path": str(folder)})
    log.info(
        "It holds a secret. Move it to the node, and there run `sudo deploy/install.sh node %s "
        "--device NAME`.",
        shlex.quote(folder.name),
    )
    if is_loopback(site.network.listen) and not is_loopback(server):
        log.warning('The fusion center lets in no other machine until listen = "0.0.0.0".')


def revoke(site_path: SitePath, ids: Ids) -> None:
    """Bar a node's key. A running fusion center refuses it within a second."""
    from hydrofix.core import enrolment
    from hydrofix.core.site import load_site

    site = load_site(site_path)
    enrolment.revoke(site, node_ids := chosen_ids(site, ids))
    log.info("Revoked %s. `hydrofix enroll` makes a new key.", ", ".join(node_ids))


def devices(as_json: Json = False) -> None:
    """List the sound inputs. Any part of a name that fits only one will do for --device."""
    from hydrofix.core.sound_card import list_inputs

    show, inputs = Printer(as_json), list_inputs()
    for device in inputs:
        channels, rate_hz = device["max_input_channels"], round(device["default_samplerate"])
        show({"type": "device", "name": device["name"], "channels": channels, "rate_hz": rate_hz})
    if not inputs:
        log.warning("There is no free input. Check the cable, the audio group, and other programs.")


def doctor(
    site_path: SitePath,
    ids: Annotated[
        str | None, typer.Option("--id", metavar="ID[,ID…]", help="Check as these nodes.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Listen to this card for a moment.")
    ] = None,
    channels: Channels = None,
    rate: Rate = None,
    as_json: Json = False,
) -> None:
    """Check a fusion center, or a node's bundle, and say what to mend. A failure exits with 1."""
    from hydrofix.core.enrolment import IDS_FILE
    from hydrofix.core.site import load_site
    from hydrofix.doctor.examination import examine_fusion_center, examine_nodes

    site = load_site(site_path)
    if ids is None and (site.folder / IDS_FILE).is_file():
        ids = (site.folder / IDS_FILE).read_text("utf-8")
    if ids is None and device is None:
        show_checks(examine_fusion_center(site), as_json)
        return
    node_ids = chosen_ids(site, ids or site.node_ids[0])
    columns = chosen_columns(channels, len(node_ids)) if channels else range(len(node_ids))
    show_checks(examine_nodes(site, node_ids, device, columns, rate), as_json)
