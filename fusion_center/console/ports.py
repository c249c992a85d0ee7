"""Opening the TCP ports of the console and of the outputs."""

import errno
import socket
import sys

from hydrofix.core.errors import UserError
from hydrofix.core.site import Site
from hydrofix.core.site_watch import Output

USUAL_PORTS = range(8570, 8670)


def open_console(site: Site) -> socket.socket:
    """With no console_port the first free one will do, so that two sites can share a machine."""
    host, stated = site.network.console_host, site.network.console_port
    *first_choices, last_choice = [stated] if stated else USUAL_PORTS
    try:
        for port in first_choices:
            try:
                return listening(host, port)
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
        return listening(host, last_choice)
    except OSError as error:
        raise UserError(
            f"The console cannot listen on {host}: {error.strerror}. Change console_host or "
            "console_port under [network] in the site file."
        ) from None


def open_output(output: Output) -> socket.socket:
    try:
        return listening(*output.address)
    except OSError as error:
        raise UserError(
            f"The [[output]] to {output.to} cannot be opened: {error.strerror}. Give an "
            "address of this machine, and a free port."
        ) from None


def listening(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family)
    tune(listener)  # connections inherit its options
    return listener


def tune(connection: socket.socket) -> None:
    """Send at once, and give up on a peer that has taken nothing for half a minute."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if sys.platform == "linux":
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 30_000)
