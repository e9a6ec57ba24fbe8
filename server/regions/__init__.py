"""This package splits a world into regions that run in lockstep (domain decomposition).

Each region is a whole single world that owns the agents in one rectangle of the plane. It sees the
bodies in its halo, the margin round that rectangle, as read-only ghosts. Between two steps the
regions exchange packets of plain data: ghosts, messages, migrating agents, changed globals, births
and deaths. No result depends on where or how fast a region runs.

Start with `split_world`, which is the one world that users see. Its `coordinator` sends the `calls`
to `workers`, each of which runs a `region`, whose `border` builds and applies the packets.
"""
