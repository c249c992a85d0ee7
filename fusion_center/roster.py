"""Whose keys are let in. It follows the key files, so a change needs no restart."""

import logging

from hydrofix.core.errors import UserError
from hydrofix.core.keys import OPERATOR, Keys
from hydrofix.core.site import Site

log = logging.getLogger(__name__)

MAX_STRANGERS = 100


class Roster:
    def __init__(self, site: Site) -> None:
        self._node_ids, self._keys = site.node_ids, Keys(site)
        self.pair = self._keys.pair(None) if site.network.encrypt else None
        self.owners = {name: name for name in (*site.node_ids, OPERATOR)}
        """By key, or without encryption by name."""
        self._strangers: set[bytes] = set()
        if self.pair:
            self._stamps = self._keys.stamps()
            self.owners, problems = self._read(self.pair[0])
            if problems:
                raise problems[0]

    @property
    def barred(self) -> set[str]:
        return set(self._node_ids) - set(self.owners.values())

    def reload(self) -> set[str]:
        """Returns the nodes whose keys have just lost their place."""
        if not self.pair or self._stamps == (stamps := self._keys.stamps()):
            return set()
        before, self._stamps = self.owners, stamps
        self.owners, problems = self._read(self.pair[0])
        for problem in problems:
            log.warning("%s", problem)
        for key in self.owners.keys() - before.keys():
            log.info("%s has a new key, which is now let in.", self.owners[key])
        barred = {owner for key, owner in before.items() if self.owners.get(key) != owner}
        for node_id in barred:
            log.warning("The key of %s is revoked, and is refused from now on.", node_id)
        return barred

    def callback(self, _domain: str, key: bytes) -> bool:
        """Whether to let a key connect. The authenticator calls it by this name."""
        known = key.decode() in self.owners
        # Once for each key, and not for endless keys, however often they knock.
        if not (known or key in self._strangers or len(self._strangers) >= MAX_STRANGERS):
            self._strangers.add(key)
            log.warning(
                "Refused a connection: its public key, %s, is unknown or revoked.", key.decode()
            )
        return known

    def _read(self, own_key: bytes) -> tuple[dict[str, str], list[UserError]]:
        owners, problems = {own_key.decode(): OPERATOR}, []
        for node_id in self._node_ids:
            try:
                if self._keys.is_revoked(node_id):
                    continue
                first = owners.setdefault(self._keys.public(node_id).decode(), node_id)
                if first != node_id:
                    raise UserError(
                        f"Nodes {first} and {node_id} have the same key. Delete the key files of "
                        "one, and run `hydrofix init` on the site to make new ones."
                    )
            except UserError as error:
                problems.append(error)
        return owners, problems
