"""TEMP"""

from oris.server.world.input.inquiries import answer_inquiry as answer_inquiry  # TEMP
