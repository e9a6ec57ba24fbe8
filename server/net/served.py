from oris.server.world.simulation import ServedWorld as ServedWorld  # TEMP
