"""This package runs sweeps and regions on a Ray cluster, whose nodes share no files with us.

`connection` is the only module that imports Ray, `node` runs a node, and `provisioning` gives an
actor the caller's plug-ins and files. `sweep_pool` runs a sweep's jobs in `sweep_actor`s.
`placement` has `region_workers` run a world's regions, each in a `region_actor`.
"""
