"""This module authenticates users, by one secret key for each role and by signed tickets."""

import hmac
import secrets
from collections.abc import Mapping
from typing import get_args

from oris.common.errors import OrisError
from oris.protocol.links import KEY
from oris.protocol.roles import Role
from oris.protocol.serialisation import pack

ROLES: tuple[Role, ...] = get_args(Role)


def new_key() -> str:
    return secrets.token_hex(16)


class RoleKeys:
    """The role keys are a server's secrets. Whoever offers one of them gets that role."""

    def __init__(self, given: Mapping[Role, str] | None = None) -> None:
        if given is None:
            given = {role: new_key() for role in ROLES}
        self.by_role = {role: given.get(role, "") for role in ROLES}
        keys = set(self.by_role.values())
        if len(keys) < len(ROLES) or not all(map(KEY.fullmatch, keys)):
            raise OrisError("each role needs a key of its own, of letters, digits, _ and -")

    def role_of(self, offered: str) -> Role | None:
        """Returns the role of this key, or None. All keys are compared, so timing reveals none."""
        roles = [role for role, key in self.by_role.items() if secrets_match(key, offered)]
        return roles[0] if roles else None

    def sign_ticket(self, user: int, role: Role, name: str) -> str:
        """Returns the user's ticket: their number, and an HMAC under the host's key.

        A restarted server makes the same ticket again, and no holder of a lesser link can.
        """
        claim = pack(["ticket", user, role, name])
        return f"{user}.{hmac.digest(self.by_role['host'].encode(), claim, 'sha256').hex()}"


def secrets_match(secret: str, offered: str) -> bool:
    """Compares two secrets in constant time."""
    return secrets.compare_digest(secret.encode(), offered.encode())
