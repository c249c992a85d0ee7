"""The links between nodes and the fusion center, as TCP relays that can be made to fail.

The traffic is encrypted, so a relay cannot read whose it is. It dials the fusion center from a
loopback address of its own for each machine, and the health report then names that machine's nodes.
"""

import asyncio
import ipaddress
import random
import socket
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress

from hydrofix.sim_bridge.rig.faults import Fault, Kind

Spells = Callable[[str], Iterable[tuple[Fault, float, float]]]
"""From a line's address to its faults, each with its latest spell's start and end in Unix time."""

FIRST_ADDRESS = ipaddress.IPv4Address("127.0.1.2")
BLOCKING = {Kind.PARTITION, Kind.BLACK_HOLE, Kind.DEATH}
LOOK_S = 0.02
PATIENCE_S = 15
RETRANSMIT_S = 0.2
"""Linux's first wait for a lost packet. Each further one is twice as long."""


class Lines:
    def __init__(self, fusion_port: int, spells: Spells, seed: int) -> None:
        self._fusion_port, self._spells, self._random = fusion_port, spells, random.Random(seed)
        self._addresses: dict[tuple[int, str], str] = {}
        self._loop = asyncio.new_event_loop()
        self._servers: list[asyncio.Server] = []
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def serve(self, listener: socket.socket) -> None:
        opening = asyncio.start_server(self._connect, sock=listener)
        self._servers.append(asyncio.run_coroutine_threadsafe(opening, self._loop).result())

    def close(self) -> None:
        async def stop() -> None:
            for server in self._servers:
                server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        machine = writer.get_extra_info("sockname")[1], writer.get_extra_info("peername")[0]
        address = self._addresses.setdefault(machine, str(FIRST_ADDRESS + len(self._addresses)))
        with closing(writer), suppress(OSError, asyncio.CancelledError):
            line = Line(lambda: self._spells(address), self._random)
            await line.until_open()
            far_reader, far_writer = await self._dial(address)
            with closing(far_writer):
                work = (
                    line.carry(reader, far_writer),
                    line.carry(far_reader, writer),
                    line.until_cut(),
                )
                tasks = [asyncio.create_task(one) for one in work]
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                for task in tasks:
                    task.cancel()

    async def _dial(self, address: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """To a node, hanging up looks like a wrong key, so a dead center is waited for."""
        for _ in range(round(PATIENCE_S / LOOK_S)):
            with suppress(ConnectionRefusedError):
                return await asyncio.open_connection(
                    "127.0.0.1", self._fusion_port, local_addr=(address, 0)
                )
            await asyncio.sleep(LOOK_S)
        raise ConnectionRefusedError


class Line:
    """One connection. TCP keeps bytes in order, so a lost packet shows only as a delay."""

    def __init__(
        self, spells: Callable[[], Iterable[tuple[Fault, float, float]]], draws: random.Random
    ) -> None:
        self._spells, self._random, self._opened_s = spells, draws, time.time()

    async def until_open(self) -> None:
        while any(fault.kind in BLOCKING for fault in self._active()):
            await asyncio.sleep(LOOK_S)

    async def until_cut(self) -> None:
        while not self._has_met(Kind.RECONNECT):
            await asyncio.sleep(LOOK_S)

    async def carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(10_000)

        async def take() -> None:
            with suppress(OSError):
                while data := await reader.read(65_536):
                    await in_flight.put((time.time() + self._delay_s(), data))
            await in_flight.put((0, b""))

        taking = asyncio.create_task(take())
        try:
            while (item := await in_flight.get())[1]:
                await asyncio.sleep(item[0] - time.time())
                await self.until_open()
                if not self._has_met(Kind.BLACK_HOLE) and not writer.is_closing():
                    writer.write(item[1])
        finally:
            taking.cancel()

    def _active(self) -> list[Fault]:
        return [fault for fault, _, end_s in self._spells() if time.time() < end_s]

    def _has_met(self, kind: Kind) -> bool:
        return any(
            fault.kind is kind and at_s > self._opened_s for fault, at_s, _ in self._spells()
        )

    def _delay_s(self) -> float:
        delay_s = 0.0
        for fault in self._active():
            delay_s += self._random.uniform(*fault.delay_s)
            wait_s = RETRANSMIT_S
            while self._random.random() < fault.share and wait_s < 60:
                delay_s, wait_s = delay_s + wait_s, 2 * wait_s
        return delay_s
