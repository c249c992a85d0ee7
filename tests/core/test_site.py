import numpy as np
import pytest

from hydrofix import UserError, load_site
from hydrofix.core.enrolment import revoke
from hydrofix.core.keys import Keys
from hydrofix.core.new_site import create_site
from hydrofix.core.site_edits import write_copy, write_trims

NODE = '[[node]]\nid = "a"\nposition_m = [0, 0, -5]\n'


def site_from(folder, text):
    (folder / "site.toml").write_text(text)
    return load_site(folder)


def placed(node_id, lat, lon, depth_m=5):
    return f'[[node]]\nid = "{node_id}"\nlat = {lat}\nlon = {lon}\ndepth_m = {depth_m}\n'


def test_only_the_nodes_are_needed_and_nothing_is_exposed(tmp_path):
    network = site_from(tmp_path, NODE).network
    assert network.encrypt
    assert {network.listen, network.feed_host, network.bridge_host} == {"127.0.0.1"}


def test_harbour_is_rows_of_three_four_and_three(harbour):
    assert np.ptp(harbour.positions_m, axis=0).tolist() == [600, 400, 0]
    assert np.unique(harbour.positions_m[:, 1], return_counts=True)[1].tolist() == [3, 4, 3]


def test_a_node_overrides_only_the_calibration_that_it_names(tmp_path):
    site = site_from(tmp_path, f"[hydrophone]\nsensitivity_db = -165\n{NODE}gain_db = 20")
    assert site.full_scale_db("a") == 145


def test_degrees_become_metres_and_back(tmp_path):
    site = site_from(tmp_path, placed("a", -33.9, -71.6) + placed("b", -33.899, -71.601))
    assert site.positions_m[1] == pytest.approx([-92.5, 110.9, -5], abs=0.1)
    assert site.local_frame.to_degrees(*site.positions_m[1, :2]) == (-33.899, -71.601)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "node: a value is missing"),
        ("name = harbour", "not valid TOML.*line 1"),
        (f"version = 2\n{NODE}", "newer hydrofix"),
        (f"sound_sped_mps = 1500\n{NODE}", "sound_sped_mps: there is no such key"),
        (f"sound_speed_mps = nan\n{NODE}", "sound_speed_mps: should be"),
        (f"time_zone = 'Mars'\n{NODE}", "time_zone"),
        (f"[tracker]\nstep_s = 0.5\n{NODE}", "multiple of 0.04"),
        (f"[network]\nport = 70000\n{NODE}", "network, port"),
        (NODE + NODE.replace('"a"', '"A"'), "2 nodes have the id a"),
        (f"{NODE}[[node]]\nid = 'b'", "node b: give either position_m"),
        (f"[tracker]\nfeatures = 'covariance'\n{NODE}", "need tone_hz"),
        (f"[target]\ndepth_range_m = [5, 9]\n{NODE}", "hold its depth_m"),
        (NODE.replace('"a"', '"../a"'), "use letters"),
        (NODE.replace(", -5", ""), "node a, position_m"),
        (placed("a", 60, 10, -5), "node a, depth_m"),
        (placed("a", 60, 10) + placed("b", 60, 10.001) + placed("c", 61, 10), "node c is 111"),
        (placed("a", 10, 60) + placed("b", 60, 10) + placed("c", 60, 10.001), "node a is.*swapped"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(UserError, match=words):
        site_from(tmp_path, text)


def test_a_site_from_a_table_keeps_odd_names_as_text_and_is_deep_enough(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,x,y,z\nø1,0,0,-40\n2,50,0,-8\n")
    site = create_site(tmp_path / 'my "bay" \\1 🌊', nodes_file=tmp_path / "nodes.csv")
    assert (site.name, site.node_ids) == ('my "bay" \\1 🌊', ("ø1", "2"))
    assert site.sea.depth_m > 40


def test_keys_are_private_and_never_replaced(site):
    keys, folder = Keys(site), site.folder / "keys"
    before = keys.pair("h1")
    for path in folder.glob("nodes/h2.*"):
        path.unlink()
    assert keys.make_missing() == 1
    assert keys.pair("h1") == before
    assert {path.stat().st_mode & 0o777 for path in folder.rglob("*.key_secret")} == {0o600}


def test_revoking_goes_on_past_a_node_that_has_no_key(site):
    keys = Keys(site)
    keys.path("h1", "key").unlink()
    revoke(site, ["h1", "h2"])
    assert [(keys.is_revoked(n), keys.holds_secret(n)) for n in ("h1", "h2")] == [(True, False)] * 2


@pytest.mark.parametrize("text", ["", "curve\n  public-key = 'short'\n", "\x00\xff"])
def test_a_damaged_key_is_named(site, text):
    (site.folder / "keys/nodes/h1.key_secret").write_text(text)
    with pytest.raises(UserError, match=r"h1\.key_secret is damaged"):
        Keys(site).pair("h1")


def test_keys_in_any_case_are_read_and_edited_and_a_decimal_comma_is_named(tmp_path):
    text = '\ufeffName = "Bay"\r\n[NETWORK]\r\nHost = "a"\r\n[[Node]]\r\nID = "H1"\r\n'
    (tmp_path / "site.toml").write_text(text, "utf-8")
    write_trims(load_site(tmp_path), {"H1": 2})
    site = write_copy(load_site(tmp_path), tmp_path / "b.toml", {"network": {"host": "b"}}, ())
    assert (site.name, site.network.host, site.nodes[0].trim_db) == ("Bay", "b", 2)
    (tmp_path / "site.toml").write_text(f"sound_speed_mps = 1482,5\n{NODE}")
    with pytest.raises(UserError, match=r"line 1.*1482,5.*with a point"):
        load_site(tmp_path)
