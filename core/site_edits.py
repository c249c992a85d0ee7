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
    for node in document[_key(document, "node")]:
        if (node_id := str(node[_key(node, "id")])) in trims_db:
            node[_key(node, "trim_db")] = trims_db[node_id]
    _write(document, site.file)


def write_copy(
    site: Site, path: Path, tables: Mapping[str, Mapping[str, object]], without: Collection[str]
) -> Site:
    """With these keys of these tables changed, and with other tables left out."""
    document = _document(site)
    for name in without:
        document.pop(_key(document, name), None)
    for name, changes in tables.items():
        table = document.setdefault(_key(document, name), {})
        table.update({_key(table, key): value for key, value in changes.items()})
    _write(document, path)
    return load_site(path)


def _key(table: Mapping[str, object], name: str) -> str:
    """As the user has spelt it."""
    return next((key for key in table if key.lower() == name), name)


def _document(site: Site) -> Any:
    return tomlkit.parse(site.file.read_bytes().decode("utf-8-sig"))


def _write(document: Any, path: Path) -> None:
    check_settings(document.unwrap(), Site, path)
    with replacing(path) as draft:
        draft.write_bytes(tomlkit.dumps(document).encode())
