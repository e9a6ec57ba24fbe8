"""This package is the scheduler, which gives flows their turns, cycle by cycle, and meters them."""
