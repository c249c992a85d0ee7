"""Letting a node in with a bundle, which is a site folder that holds no secret but its own."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from hydrofix.core.errors import UserError
from hydrofix.core.files import check_writable
from hydrofix.core.keys import Keys
from hydrofix.core.site import SITE_FILE, Site
from hydrofix.core.site_edits import write_copy

IDS_FILE = "ids"
NOT_FOR_NODES = ("console", "output", "zone")


def enroll(site: Site, node_ids: Sequence[str], server: str, folder: Path) -> None:
    """A node with no key, or a revoked one, gets a new pair. A key in use is never replaced."""
    keys, network = _keys(site), _address(server)
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} already exists. Delete it, or give --output another name.")
    check_writable(folder.with_name(f"{folder.name}.new"))
    for node_id in node_ids:
        if keys.path(node_id, "key").exists() and not keys.holds_secret(node_id):
            raise UserError(
                f"The secret key of {node_id} is not on this machine. To replace it, run "
                "`hydrofix revoke` on the node first."
            )
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (draft := Path(scratch) / "bundle").mkdir(mode=0o700)
        changes: dict[str, dict[str, object]] = {"network": network}
        if site.ping and (waveform := site.folder / site.ping.waveform).is_file():
            shutil.copy(waveform, draft)
            changes["ping"] = {"waveform": waveform.name}
        bundled = Keys(write_copy(site, draft / SITE_FILE, changes, NOT_FOR_NODES))
        bundled.make_folders()
        shutil.copy(keys.path(None, "key"), bundled.path(None, "key"))
        for node_id in node_ids:
            if not keys.path(node_id, "key").exists():
                keys.make(node_id)
            keys.pair(node_id)  # refuses a damaged one, and mends its mode
            shutil.copy(keys.path(node_id, "key_secret"), bundled.path(node_id, "key_secret"))
        (draft / IDS_FILE).write_text(f"{','.join(node_ids)}\n", "utf-8")
        draft.replace(folder)


def revoke(site: Site, node_ids: Sequence[str]) -> None:
    keys = _keys(site)
    for node_id in node_ids:
        keys.revoke(node_id)


def _address(server: str) -> dict[str, object]:
    """A name or an address, with a port if the nodes must dial another than the site's."""
    if found := re.fullmatch(r"([A-Za-z0-9._-]+|\[[\da-fA-F:.]+\]):(\d{1,5})", server):
        return {"host": found[1].strip("[]"), "port": int(found[2])}
    if not re.fullmatch(r"[A-Za-z0-9._-]+|[\da-fA-F.]*:[\da-fA-F.]*:[\da-fA-F:.]*", server):
        raise UserError(
            f"--server {server} is no host. Write it like shore.example.org, or HOST:PORT."
        )
    return {"host": server}


def _keys(site: Site) -> Keys:
    if not site.network.encrypt:
        raise UserError("This site has encrypt = false, so it checks no keys. Set it to true.")
    if not (keys := Keys(site)).holds_secret(None):
        raise UserError(
            f"{site.folder} lacks keys/fusion.key_secret. Run this on the fusion center."
        )
    return keys
