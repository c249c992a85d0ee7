"""Changing a site file as a user would."""

from hydrofix import load_site


def edited(site, old, new):
    file = site.folder / "site.toml"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    return load_site(file)
