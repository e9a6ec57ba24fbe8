"""This module runs `oris relay`, and stores the keys and the port that make its link last."""

from pathlib import Path

import msgspec

from oris.common.errors import OrisError, cause_of
from oris.output.terminal import log
from oris.protocol.errors import Denied
from oris.protocol.links import Link
from oris.protocol.roles import Role
from oris.server.net.relay import Relay
from oris.serving.hosted_world import write_links
from oris.serving.server import ListenOptions, announce, on_last_port, stop_event
from oris.serving.uplink import Uplink
from oris.system.files import replace_file
from oris.system.waits import until_first

USER_NAME = "relay"  # The world's server lists the relay among its users by this name.


class _Identity(msgspec.Struct):
    """A relay's identity is the content of `relay.json`."""

    keys: dict[Role, str] | None = None
    port: int = 0


async def serve_relay(origin: Link, listening: ListenOptions, folder: Path) -> None:
    """Relays the world at `origin` until told to stop. The caller has locked the folder."""
    identity_file, links_file = folder / "relay.json", folder / "links.json"
    if (folder / "server.json").exists():
        raise OrisError(f"{folder} holds a world: choose another --state")
    links_file.unlink(missing_ok=True)  # The file exists only while a relay is listening.
    identity, tls = _read_identity(identity_file), listening.load_tls(folder)
    uplink = Uplink(origin, USER_NAME, log)

    def relay_on(port: int) -> Relay:
        return Relay(uplink, host=listening.host, port=port, keys=identity.keys, tls=tls)

    async with uplink.opened():
        with stop_event() as stopping:
            async with on_last_port(relay_on, listening.port, identity.port) as relay:
                stored = msgspec.json.encode(_Identity(relay.keys, relay.port))
                replace_file(identity_file, stored, private=True)
                write_links(links_file, relay.links)
                announce(relay.links, relay.port, links_file)
                try:
                    await until_first(relay.wait_closed(), stopping.wait(), uplink.follow())
                except Denied as denial:
                    raise Denied(f"{origin.address} has turned the relay away: {denial}") from None
                finally:
                    links_file.unlink(missing_ok=True)


def _read_identity(path: Path) -> _Identity:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Identity)
    except FileNotFoundError:
        return _Identity()
    except (OSError, ValueError, msgspec.DecodeError) as error:
        cause = cause_of(error)
        raise OrisError(f"cannot read {path}: {cause}; delete it for a new link") from None
