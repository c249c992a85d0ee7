"""Changing a user's site file, with its comments and layout kept."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from hydrofix.core.files import replacing
from hydrofix.core.settings import check_settings
from hydrofix.core.site import Site


def write_trims(site: Site, trims_db: Mapping[str, float]) -> None:
    """Set `trim_db` of these nodes. The file is replaced whole, or not at all."""
    file = site.file.resolve()
    document: Any = tomlkit.parse(file.read_bytes().decode("utf-8-sig"))
    for node in document["node"]:
        if str(node["id"]) in trims_db:
            node["trim_db"] = trims_db[str(node["id"])]
    check_settings(document.unwrap(), Site, file)
    with replacing(file) as draft:
        draft.write_bytes(tomlkit.dumps(document).encode())
