"""Changing or copying a user's site file, with its comments and layout kept."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from hydrofix.core.files import replacing
from hydrofix.core.settings import check_settings
from hydrofix.core.site import Site, load_site


def write_trims(site: Site, trims_db: Mapping[str, float]) -> None:
    """Set `trim_db` of these nodes."""
    document = _document(site)
    for node in document["node"]:
        if str(node["id"]) in trims_db:
            node["trim_db"] = trims_db[str(node["id"])]
    _write(document, site.file)


def write_copy(
    site: Site, path: Path, tables: Mapping[str, Mapping[str, object]], without: Collection[str]
) -> Site:
    """With these keys of these tables changed, and with other tables left out."""
    document = _document(site)
    for name in without:
        document.pop(name, None)
    for name, changes in tables.items():
        document.setdefault(name, {}).update(changes)
    _write(document, path)
    return load_site(path)


def _document(site: Site) -> Any:
    return tomlkit.parse(site.file.read_bytes().decode("utf-8-sig"))


def _write(document: Any, path: Path) -> None:
    check_settings(document.unwrap(), Site, path)
    with replacing(path) as draft:
        draft.write_bytes(tomlkit.dumps(document).encode())
