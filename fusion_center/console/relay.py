"""Sending live reports of the vessel to an output. What a receiver misses is never sent late."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import closing, suppress

from hydrofix.core.site_watch import Output
from hydrofix.fusion_center.console.hub import Hub
from hydrofix.fusion_center.console.ports import tune
from hydrofix.fusion_center.outputs.reporter import Reporter
from hydrofix.fusion_center.plan import Plan

log = logging.getLogger(__name__)

REDIAL_S = 2
DIAL_S = 10
MAX_RECEIVERS = 32


async def relay(output: Output, plan: Plan, hub: Hub, listener: int | None) -> None:
    """For ever. `listener` is the open socket of an output that is dialled."""
    sender = Sender(output, plan, hub)
    if listener is not None:
        server = await asyncio.start_server(sender.converse, sock=socket.socket(fileno=listener))
        await server.serve_forever()
    while True:
        try:
            await (sender.send_datagrams() if output.scheme == "udp" else sender.dial())
        except OSError as error:
            sender.note(error.strerror or "no answer")
        await asyncio.sleep(REDIAL_S)


class Sender:
    def __init__(self, output: Output, plan: Plan, hub: Hub) -> None:
        self._output, self._plan, self._hub = output, plan, hub
        self._fault: str | None = None
        self._receivers: dict[asyncio.StreamWriter, bool] = {}
        """Each with whether it has stopped sending."""

    def note(self, fault: str | None) -> None:
        if fault and not self._fault:
            log.warning("The output to %s fails: %s. Trying again.", self._output.to, fault)
        elif self._fault and not fault:
            log.info("The output to %s works again.", self._output.to)
        self._fault = fault

    async def send_datagrams(self) -> None:
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(*self._output.address, type=socket.SOCK_DGRAM)
        family, kind, *_, address = min(found, key=lambda one: one[0])  # IPv4, if it has both
        with socket.socket(family, kind) as sender:
            sender.setblocking(False)
            sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)

            def send(report: bytes) -> None:
                sender.sendto(report, address)
                self.note(None)

            await self._report(send)

    async def dial(self) -> None:
        dialling = asyncio.open_connection(*self._output.address)
        reader, writer = await asyncio.wait_for(dialling, DIAL_S)
        tune(writer.get_extra_info("socket"))
        self.note(None)
        await self.converse(reader, writer)

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Until the receiver goes. What it says is read, or a TAK server would stall."""
        if len(self._receivers) >= MAX_RECEIVERS:
            if not (mute := [one for one, is_mute in self._receivers.items() if is_mute]):
                writer.close()
                return
            mute[0].close()
        self._receivers[writer] = False
        reporting = asyncio.create_task(self._report(writer.write))
        with closing(writer), suppress(OSError):
            while await reader.read(4096):
                pass
            if self._output.scheme == "listen":  # it may have closed only its sending side
                self._receivers[writer] = True
                await writer.wait_closed()
        reporting.cancel()
        del self._receivers[writer]

    async def _report(self, send: Callable[[bytes], None]) -> None:
        reporter = Reporter(self._output, self._plan, self._hub.fixes)
        with self._hub.follow() as follower:
            async for news in follower:
                if report := reporter.report(news.message):
                    send(report)
