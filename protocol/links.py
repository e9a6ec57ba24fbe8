"""This module parses and formats links, the URLs with which users join a served world."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import urlsplit

from oris.common.errors import OrisError
from oris.common.hashes import hash_of

KEY = re.compile(r"[A-Za-z0-9_-]{1,128}")  # The form of a role's secret key.
_FINGERPRINT = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class Link:
    """A link has a server's address, a role's key and, under TLS, the certificate's fingerprint.

    It is written `oris://HOST:PORT/KEY[/FINGERPRINT]`. Only `text` shows the key, so a link is safe
    to log.
    """

    host: str
    port: int
    key: str = field(repr=False)
    fingerprint: str = ""

    @classmethod
    def parse(cls, text: str) -> "Link":
        try:
            parts = urlsplit(text.strip())
            host, port = parts.hostname, parts.port
        except ValueError:
            raise _bad_link("its host or port is malformed") from None
        key, _, fingerprint = parts.path.strip("/").partition("/")
        if parts.scheme != "oris":
            raise _bad_link("it does not start with oris://")
        if not host or not port:
            raise _bad_link("it lacks a host or a port")
        if not KEY.fullmatch(key):
            raise _bad_link("its key is missing or damaged")
        # A link that has lost its fingerprint would send its key across a network in the clear.
        if (fingerprint or not is_loopback(host)) and not _FINGERPRINT.fullmatch(fingerprint):
            raise _bad_link("the server's fingerprint, at its end, is missing or damaged")
        return cls(host, port, key, fingerprint)

    @property
    def address(self) -> str:
        return address_of(self.host, self.port)

    @property
    def text(self) -> str:
        return f"oris://{self.address}/{self.key}/{self.fingerprint}".removesuffix("/")


def address_of(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(host: str) -> bool:
    """Judges the host by its text alone, so that both ends agree and no resolver is trusted."""
    try:
        return host.lower() == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def fingerprint_of(certificate: bytes) -> str:
    """Returns the fingerprint that a link has for this certificate, which is in DER form."""
    return hash_of(certificate)


def _bad_link(reason: str) -> OrisError:
    return OrisError(
        f"that is not a link to a world: {reason} (expected oris://HOST:PORT/KEY[/FINGERPRINT])"
    )
