"""This package has the natives of animation, sensors, lights, flares, particles and sounds.

All of their state is plain data in a body's `Shape`, from which clients work out each frame.
"""
