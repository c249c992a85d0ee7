"""Both ends of the fusion center's feed, which asks for the console's token where that would."""

from typing import TYPE_CHECKING, Any

import zmq

from hydrofix.core import sockets
from hydrofix.core.keys import Keys
from hydrofix.core.site import Site

if TYPE_CHECKING:
    from zmq.auth.thread import ThreadAuthenticator

USER = "hydrofix"

Message = dict[str, Any]
"""One of the feed's messages, parsed."""


def feed_token(site: Site) -> str | None:
    is_open = sockets.is_loopback(site.network.feed_host) and not site.console.token
    return None if is_open else Keys(site).token()


def open_feed(site: Site, guard: ThreadAuthenticator) -> sockets.Socket:
    token, socket = feed_token(site), sockets.new_socket(zmq.PUB)
    socket.maxmsgsize = 1024  # subscribers send nothing but topics
    if token:
        guard.configure_plain("feed", {USER: token})
        socket.zap_domain, socket.plain_server = b"feed", True
    sockets.bind(socket, site.network.feed_host, site.network.feed_port, "feed_host", "feed_port")
    return socket


def subscribe_to_feed(site: Site, topic: bytes = b"") -> sockets.Socket:
    token, socket = feed_token(site), sockets.new_socket(zmq.SUB)
    if token:
        socket.plain_username, socket.plain_password = USER.encode(), token.encode()
    socket.subscribe(topic)
    sockets.connect(socket, site.network.feed_host, site.network.feed_port)
    return socket
