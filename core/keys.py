"""A site's CURVE keys, kept as ZeroMQ certificates under SITE/keys, and the console's token."""

import os
import re
import secrets
import shlex
import struct
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.auth.certs import create_certificates, load_certificate
from zmq.utils import z85

from hydrofix.core.errors import UserError
from hydrofix.core.site import Site

FORMAT_VERSION = "1"
KINDS = ("key", "key_secret", "key_revoked")
OPERATOR = "(operator)"
"""The name of whoever holds the fusion center's own key. No node can have it."""


class Keys:
    """Each method takes a node's id, or None for the fusion center."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._folder = site.folder / "keys"

    def make_missing(self) -> int:
        """Returns how many pairs were made. Keys already in the field are never replaced."""
        self.make_folders()
        missing = [
            owner
            for owner in (None, *self._site.node_ids)
            if not any(self.path(owner, kind).exists() for kind in KINDS)
        ]
        for owner in missing:
            self.make(owner)
        return len(missing)

    def make_folders(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        (self._folder / "nodes").mkdir(mode=0o700, exist_ok=True)

    def make(self, owner: str | None) -> None:
        secret = self.path(owner, "key_secret")
        secret.touch(mode=0o600)
        create_certificates(secret.parent, secret.stem, {"version": FORMAT_VERSION})
        self.path(owner, "key_revoked").unlink(missing_ok=True)

    def revoke(self, node_id: str) -> None:
        """What is left marks the node as barred, so that nothing but enrolling lets it in again."""
        mark = self.path(node_id, "key_revoked")
        try:
            self.path(node_id, "key").replace(mark)
        except FileNotFoundError:  # it was never enrolled, or is revoked already
            mark.touch()
        self.path(node_id, "key_secret").unlink(missing_ok=True)

    def is_revoked(self, node_id: str) -> bool:
        return self.path(node_id, "key_revoked").exists() and not self.path(node_id, "key").exists()

    def holds_secret(self, owner: str | None) -> bool:
        return self.path(owner, "key_secret").exists()

    def stamps(self) -> set[tuple[str, int]]:
        """They change whenever a node's key does."""
        with suppress(OSError), os.scandir(self._folder / "nodes") as entries:
            return {(entry.name, entry.stat().st_mtime_ns) for entry in entries}
        return set()

    def public(self, owner: str | None) -> bytes:
        return self._load(self.path(owner, "key"))[0]

    def pair(self, owner: str | None) -> tuple[bytes, bytes]:
        """The public key, then the secret one."""
        return self._load(_made_private(self.path(owner, "key_secret")))

    def credentials(self, owner: str | None) -> dict[int, bytes]:
        """The socket options with which to dial the fusion center."""
        if not self._site.network.encrypt:
            name = (owner or OPERATOR).encode()
            return {zmq.PLAIN_USERNAME: name, zmq.PLAIN_PASSWORD: name}
        public, secret = self.pair(owner)
        server = self.public(None) if owner else public
        return {
            zmq.CURVE_PUBLICKEY: public,
            zmq.CURVE_SECRETKEY: secret,
            zmq.CURVE_SERVERKEY: server,
        }

    @property
    def token_path(self) -> Path:
        return self._folder / "console.token"

    def token(self) -> str:
        """The console's, which is made when it is first needed."""
        path = self.token_path
        if not path.exists():
            if self._site.network.encrypt and not self.holds_secret(None):
                raise UserError(f"The token {path} is missing. Copy it from the fusion center.")
            self.make_folders()
            path.touch(mode=0o600)
            path.write_text(f"{secrets.token_hex(16)}\n")
        token = _made_private(path).read_text("utf-8-sig", errors="replace").strip()
        if not re.fullmatch(r"[\w-]{16,200}", token, re.ASCII):
            raise UserError(
                f"The token in {path} must be 16 to 200 letters, digits, '-' and '_'. Delete the "
                "file to get a new one."
            )
        return token

    def path(self, owner: str | None, suffix: str) -> Path:
        return self._folder / (f"fusion.{suffix}" if owner is None else f"nodes/{owner}.{suffix}")

    def _load(self, path: Path) -> tuple[bytes, bytes]:
        if not path.exists():
            raise UserError(
                f"The key {path} is missing. Copy it from the machine where the site was made, or "
                f"make the keys with `hydrofix init {shlex.quote(str(self._site.folder))}`."
            )
        try:
            public, secret = load_certificate(path)
            key = (secret or b"") if path.suffix == ".key_secret" else public
            if len(z85.decode(public)) == len(z85.decode(key)) == 32:
                return public, key
        except OSError as error:
            raise UserError(f"The key {path} cannot be read: {error}. Check its owner.") from None
        except ValueError, KeyError, struct.error:
            pass
        raise UserError(f"The key {path} is damaged. Copy it again from where the site was made.")


def _made_private(path: Path) -> Path:
    """Copying often loses a file's mode."""
    with suppress(OSError):
        if path.stat().st_mode & 0o077:
            path.chmod(0o600)
    return path
