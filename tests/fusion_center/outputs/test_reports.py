"""NMEA and Cursor-on-Target, each read back by a parser that had no part in writing it."""

from dataclasses import replace
from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pynmeagps import NMEAReader
from takproto.functions import xml2message

from hydrofix.core.site_watch import Output
from hydrofix.fusion_center.outputs import cot, nmea
from hydrofix.fusion_center.outputs.reporter import Reporter
from hydrofix.fusion_center.plan import Plan
from support.audio import START_S
from support.results import fix_at, plotted_at
from support.sites import HOSTILE, on_the_globe


def placed(lat, lon):
    return fix_at(0, (50, 50)).as_json() | {"lat": lat, "lon": lon}


@given(st.floats(-90, 90), st.floats(-180, 180), st.text())
@example(-33.999999999, -0.0001, HOSTILE)
@example(-0.5, 179.99999, "a\r\n$GPGGA,1")
def test_a_target_sentence_keeps_its_place_whatever_the_name(lat, lon, name):
    sentence = nmea.target_sentence(placed(lat, lon), name, lost=False)
    target = NMEAReader.parse(sentence)
    assert plotted_at(sentence) == pytest.approx((lat, lon), abs=1e-6)
    assert (target.msgID, target.status, str(target.time)) == ("TLL", "T", "10:00:00")
    assert (len(sentence) <= 82, sentence.count(b"\n"), sentence.count(b",")) == (True, 1, 9)


def test_a_known_sentence_is_written_to_the_letter():
    fix = placed(48 + 7.038 / 60, -122 - 45.1234 / 60) | {"time": "2027-01-02T12:35:19.000Z"}
    written = nmea.target_sentence(fix, "HYD01", lost=False)
    assert written == b"$RATLL,01,4807.03800,N,12245.12340,W,HYD01,123519.00,T,*64\r\n"


def test_an_event_is_a_sea_contact_with_its_error_course_and_zone(site):
    plan = Plan.of(on_the_globe(site), None)
    written = cot.event(placed(-33.5, -71.25), plan, lasts_s=11)
    event = xml2message(written.decode()).cotEvent
    assert (event.type, event.lat, event.lon, event.ce) == ("a-u-S", -33.5, -71.25, 5)
    assert (event.sendTime, event.staleTime) == (1000 * START_S, 1000 * (START_S + 11))
    assert (event.detail.track.speed, event.detail.track.course) == (2.5, 90)
    assert event.detail.contact.callsign == f"{HOSTILE} vessel"
    assert fromstring(written).findtext("detail/remarks") == f"In {HOSTILE}"
    assert fromstring(cot.event(placed(0, 0), replace(plan, name="\0\x1b\ufffe"), 1)).tag == "event"


def test_a_plotter_gets_a_report_every_three_seconds_and_one_of_the_loss(site):
    site = on_the_globe(site)
    reporter = Reporter(Output(format="nmea", to="udp://127.0.0.1:1"), Plan.of(site, None))
    heard = [*range(2, 6), *range(8, 12)]
    fixes = [fix_at(second, (second, 0) if second in heard else None, site) for second in range(60)]
    sentences = filter(None, (reporter.report(fix.as_json()) for fix in fixes))
    targets = [(one.time.second, one.status) for one in map(NMEAReader.parse, sentences)]
    assert targets == [(2, "T"), (5, "T"), (8, "T"), (11, "T"), (22, "L")]
