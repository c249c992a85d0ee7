import asyncio

from hydrofix.fusion_center.console.hub import MAX_BEHIND, Hub
from hydrofix.fusion_center.history import History
from support.results import fix_at, stored


def test_a_stalled_follower_is_dropped_and_the_rest_miss_nothing(harbour, tmp_path):
    hub = Hub(harbour, History(stored(tmp_path / "db", [])))
    fixes = [fix_at(second).as_json() for second in range(5 * MAX_BEHIND)]

    async def follow():
        with hub.follow() as prompt, hub.follow() as stalled:
            for fix in fixes:
                hub.take(fix)
                assert (await anext(prompt)).message == fix
            return [news async for news in stalled]

    assert asyncio.run(follow()) == []
    assert (hub.snapshot()["fixes"], hub.followers) == (fixes[-600:], set())
