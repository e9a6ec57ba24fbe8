"""This module reads `devices.toml`: the volume, the speech models and the controller mappings."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs
from msgspec import Meta, Struct

from oris.common.errors import OrisError
from oris.protocol.limits import KIB, MAX_KEY_NAME_LENGTH

DEAD_ZONE = 0.12  # By default, an axis reads 0 within this fraction of its travel.
_MAX_FILE_SIZE = 256 * KIB

_Number = Annotated[int, Meta(ge=0)]
_DeadZone = Annotated[float, Meta(ge=0, lt=1)]
_Name = Annotated[str, Meta(pattern=r"\A\w[\w -]*\Z", max_length=MAX_KEY_NAME_LENGTH)]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table refuses unknown keys, so that a misspelt one is reported."""


class SoundSettings(_Table, frozen=True):
    """Sound settings are the `[sound]` table."""

    volume: Annotated[float, Meta(ge=0, le=1)] = 1.0


class SpeechSettings(_Table, frozen=True):
    """Speech settings are the `[speech]` table, which names the two models."""

    voice: str = "en_US-john-medium"  # "" leaves only the captions.
    recogniser: str = "openai/whisper-base"  # With "", the microphone is never opened.
    language: str = "en"


class AxisMapping(_Table, frozen=True):
    """An axis mapping says which raw axis feeds a named axis, and how to read it."""

    number: _Number  # The raw axis, as `oris doctor` numbers it.
    invert: bool = False
    pedal: bool = False  # A pedal rests at one end, and so reads from 0 to 1.
    dead_zone: _DeadZone | None = None  # None uses the controller's dead zone.


class ControllerMapping(_Table, frozen=True):
    """A controller mapping is one `[[controller]]` table.

    With no axes and no buttons, it only sets the dead zone.
    """

    name: str = ""  # This matches any part of the device's name, ignoring case.
    dead_zone: _DeadZone = DEAD_ZONE
    ignore: bool = False  # If set, the device gives no input at all.
    axes: dict[_Name, _Number | AxisMapping] = {}
    buttons: dict[_Name, _Number] = {}  # Like `axes`, it maps a name to a raw number.


class DeviceSettings(_Table, frozen=True):
    """Device settings are the whole of `devices.toml`."""

    sound: SoundSettings = SoundSettings()
    speech: SpeechSettings = SpeechSettings()
    controller: tuple[ControllerMapping, ...] = ()


def settings_file() -> Path:
    usual = platformdirs.user_config_path("oris", appauthor=False) / "devices.toml"
    return Path(os.environ.get("ORIS_DEVICES") or usual)


def read_settings() -> DeviceSettings:
    """Returns the user's settings, or the defaults if there is no file in the usual place."""
    path = settings_file()
    if not (path.exists() or os.environ.get("ORIS_DEVICES")):
        return DeviceSettings()
    try:
        return msgspec.convert(_read_toml(path), DeviceSettings)
    except OSError as error:
        raise OrisError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise OrisError(f"{path} is not UTF-8: save it as UTF-8") from None
    except RecursionError:
        raise OrisError(f"{path} is nested too deeply") from None
    except ValueError as error:  # msgspec starts the path of a key with "$.".
        raise OrisError(f"{path}: {str(error).replace('`$.', '`')}") from None


def _read_toml(path: Path) -> dict[str, Any]:
    with path.open(encoding="utf-8-sig") as file:
        text = file.read(_MAX_FILE_SIZE + 1)
    if len(text) > _MAX_FILE_SIZE:
        raise OrisError(f"{path} is larger than {_MAX_FILE_SIZE // KIB} KiB")
    tables = tomllib.loads(text)
    if isinstance(tables.get("controller"), dict):
        raise ValueError("write [[controller]], in double brackets")
    return tables
