"""These helpers reach the spatial indexes of a world's classes."""


def index_of(world, name):
    return world.engine.env.state.classes[name].body_index


def grids_of(index):
    grids, grid = [], index.first_grid
    while grid is not None:
        grids.append(grid)
        grid = grid.next
    return grids
