"""This module defines the record by which a body refers to its shape."""

from oris.protocol.picture import Shape
from oris.server.kernel.heap import new
from oris.server.kernel.records import Record


class ShapeRecord(Record):
    """A shape record stands for one shape. It never changes, so bodies can share it."""

    shape: Shape = Shape(())


def shape_record_of(world: Record, shape: Shape) -> ShapeRecord:
    record = new(world, ShapeRecord)
    record.shape = shape
    return record
