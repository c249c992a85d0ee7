"""Opening ZeroMQ sockets at a site's addresses."""

import ipaddress
from collections.abc import Iterator

import zmq

from hydrofix.core.errors import UserError

Socket = zmq.Socket[bytes]


def new_socket(kind: int) -> Socket:
    socket: Socket = zmq.Context.instance().socket(kind)
    socket.linger = 0
    # Without heartbeats, a peer that lost power would be waited for, and queued for, forever.
    socket.heartbeat_ivl = 5_000
    socket.heartbeat_timeout = 30_000
    return socket


def bind(socket: Socket, host: str, port: int, host_key: str, port_key: str) -> None:
    """Listen, or say which of the site's two [network] keys to change."""
    try:
        socket.bind(_endpoint(socket, host, port))
    except zmq.ZMQError as error:
        socket.close()
        if error.errno == zmq.EADDRINUSE:
            raise UserError(
                f"Port {port} is already in use. Stop the program that holds it, perhaps another "
                f"hydrofix, or change {port_key} under [network] in the site file."
            ) from None
        raise UserError(
            f"Cannot listen on {host} port {port}: {zmq.strerror(error.errno or 0)}. Under "
            f"[network] in the site file, {host_key} must be an IP address of this machine, and "
            f"{port_key} a port that you may open."
        ) from None


def connect(socket: Socket, host: str, port: int) -> None:
    try:
        socket.connect(_endpoint(socket, host, port))
    except zmq.ZMQError:
        socket.close()
        raise UserError(
            f"{host!r}, under [network], is neither a host name nor an address."
        ) from None


def subscribe(host: str, port: int, *topics: bytes) -> Socket:
    socket = new_socket(zmq.SUB)
    for topic in topics:
        socket.subscribe(topic)
    connect(socket, host, port)
    return socket


def waiting(socket: Socket, limit: int = 1000) -> Iterator[list[bytes]]:
    """The messages that have arrived. The limit keeps a flood from starving other work."""
    for _ in range(limit):
        try:
            yield socket.recv_multipart(zmq.NOBLOCK)
        except zmq.Again:
            return


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _endpoint(socket: Socket, host: str, port: int) -> str:
    socket.ipv6 = ":" in host
    host = "127.0.0.1" if host == "localhost" else host  # ZeroMQ binds to no host names
    return f"tcp://[{host}]:{port}" if ":" in host else f"tcp://{host}:{port}"
