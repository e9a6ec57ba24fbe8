"""This module is about to be removed."""

from oris.common.atomic_write import write_atomically as write_atomically  # TEMP
