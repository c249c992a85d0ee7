"""Which checks a machine gets, and in which order."""

from collections.abc import Iterator, Sequence

from hydrofix.core.checks import Check, Verdict
from hydrofix.core.site import Site
from hydrofix.doctor import machine


def examine_fusion_center(site: Site) -> Iterator[Check]:
    from hydrofix.doctor import center

    yield center.check_site(site)
    yield center.check_models(site)
    yield (keys := machine.check_keys(site, [None]))
    yield machine.check_clock()
    yield from center.check_store(site)
    yield machine.project_data(site, len(site.nodes))
    if keys.verdict is not Verdict.FAILED:
        yield (link := next(machine.check_link(site, None)))
        if link.verdict is not Verdict.FAILED:
            yield from center.check_nodes(site)


def examine_nodes(
    site: Site,
    node_ids: Sequence[str],
    device: str | None,
    columns: Sequence[int],
    rate_hz: int | None,
) -> Iterator[Check]:
    from hydrofix.doctor import hearing

    yield from hearing.check_card(site, node_ids, device, columns, rate_hz)
    yield (keys := machine.check_keys(site, node_ids))
    yield machine.check_clock()
    for node_id in node_ids if keys.verdict is not Verdict.FAILED else ():
        yield from machine.check_link(site, node_id)
    spool_bytes = 1e6 * site.storage.spool_mb * len(node_ids)
    yield machine.check_disk(site, spool_bytes, "a full spool takes", "lower spool_mb")
    yield machine.project_data(site, len(node_ids))
