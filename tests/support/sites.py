"""Changing a site file as a user would."""

import json

from hydrofix import load_site
from hydrofix.core.new_site import without_quays


def edited(site, old, new):
    file = site.folder / "site.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    return load_site(file)


SOUTH_WEST = (-33.03, -71.62)
HOSTILE = "=1+1,\"<img src=x onerror=alert(1)>$*&' ø"
"""A name that would be a formula, markup or a delimiter, if it were not kept as text."""
ZONE_M = [[20, 20], [20, 120], [120, 120], [120, 20]]


def extended(site, text):
    with site.file.open("a", encoding="utf-8") as file:
        file.write(f"\n{text}\n")
    return load_site(site.file)


def on_the_globe(site, origin=SOUTH_WEST):
    """With an origin, and a hostile name for itself and for a zone."""
    named = f"name = {json.dumps(HOSTILE)}"
    placed = "origin = {{ lat = {}, lon = {} }}".format(*origin)
    site = edited(site, f'name = "{site.name}"', f"{named}\n{placed}")
    return extended(site, f"[[zone]]\n{named}\ncorners_m = {ZONE_M}")


def without_pinger(site):
    """The harbour with no quays and no [ping]."""
    site.file.write_text(without_quays(site.file.read_text()))
    return load_site(site.file)
