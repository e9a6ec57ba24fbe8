"""These helpers read a body's shape from a world's picture."""


def shape_of(world, name):
    picture = world.engine.picture()
    return picture.shapes.get(picture.shape_ids[picture.names.index(name)])


def fields_of(world, name="Robot.1"):
    return {f"{each.node}.{each.field}": each.value for each in shape_of(world, name).settings}
