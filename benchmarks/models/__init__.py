"""This package has Flocking, Schelling and WolfSheep in oRis, Lua and Mesa, for `peers.py`."""
