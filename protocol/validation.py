"""This module has the validators for the fields of client messages, and the common field types.

A validator is a function in a field's `Annotated` type, and raises `ProtocolError` for a bad value.
Unlike msgspec's own constraints it applies only on the wire, so a stored journal still decodes.
The functions that make validators take `what`, the phrase by which the error names the field, such
as "a position".
"""

from collections.abc import Callable
from typing import Annotated, TypeAlias

from oris.common.control_chars import has_controls
from oris.protocol import limits
from oris.protocol.errors import ProtocolError
from oris.protocol.picture import Vector


def one_line(what: str, max_length: int = limits.MAX_SHORT_TEXT_LENGTH) -> Callable[[str], None]:
    """Returns a validator for a short text with no control characters."""

    def validate(text: str) -> None:
        if len(text) > max_length:
            raise ProtocolError(f"{what} may have at most {max_length} characters")
        if has_controls(text):
            raise ProtocolError(f"{what} must not contain control characters")

    return validate


def at_least(minimum: int, what: str) -> Callable[[int], None]:
    """Returns a validator for a whole number that a float can hold exactly."""

    def validate(number: int) -> None:
        if not minimum <= number < 1 << 53:
            raise ProtocolError(f"{what} must be at least {minimum} and below 2^53")

    return validate


def in_range(what: str) -> Callable[[float | tuple[float, ...]], None]:
    """Returns a validator for a number, or a tuple of them, within `MAX_MAGNITUDE` of zero."""

    def validate(value: float | tuple[float, ...]) -> None:
        numbers, limit = value if isinstance(value, tuple) else (value,), limits.MAX_MAGNITUDE
        if not all(abs(number) <= limit for number in numbers):  # NaN fails too.
            raise ProtocolError(f"{what} must be finite, and within {limit:g} of zero")

    return validate


def check_request_number(number: int) -> None:
    if not 0 < number < 1 << 53:
        raise ProtocolError("a request's number must be positive and below 2^53")


ObjectName: TypeAlias = Annotated[str, one_line("an object's name")]
ClassName: TypeAlias = Annotated[str, one_line("a class's name")]
UserName: TypeAlias = Annotated[str, one_line("a name", limits.MAX_USER_NAME_LENGTH)]
DefinitionName: TypeAlias = Annotated[
    str, one_line("a definition's name", limits.MAX_SOURCE_NAME_LENGTH)
]
EditNumber: TypeAlias = Annotated[int, at_least(0, "an edit's number")]
FlowNumber: TypeAlias = Annotated[int, at_least(0, "a flow's number")]
Position: TypeAlias = Annotated[Vector, in_range("a position")]
