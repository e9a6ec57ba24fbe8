"""This package is the runtime under the natives: the environment, the subsystems and the binding.

Start with `environment`, `subsystems` and `topic`. The natives themselves are in `library`."""
