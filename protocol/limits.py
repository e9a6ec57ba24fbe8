"""This module has the limits on sizes and rates that both ends of a connection enforce."""

KIB = 1024
MIB = 1024 * KIB

# These bound what a client sends.
MAX_HELLO_BYTES = 1 * KIB
MAX_CLIENT_MESSAGE_BYTES = 1 * MIB
MAX_CLIENT_MESSAGE_ITEMS = 1024  # In all of one message's arrays and maps.
MAX_USER_NAME_LENGTH = 32
MAX_KEY_NAME_LENGTH = 32  # Of a keyboard's key, or a controller's axis or button.
MAX_SHORT_TEXT_LENGTH = 256  # Of an object's name, and any other one-line text with no limit here.
MAX_SOURCE_NAME_LENGTH = 1024  # Of the name of a submitted text, or of a definition.
MAX_SPEECH_LENGTH = 1000
MAX_SENSED_VALUES = 16  # In one `Sense` message.
MAX_MAGNITUDE = 1e30  # The world's sums of squares overflow only far above this.
MAX_OPEN_REQUESTS = 256  # A request or a fetch is open until it is answered.
MAX_OPEN_FETCHES = 16
MAX_HELD_KEYS = 64
MAX_PAD_AXES = 32
MAX_PAD_BUTTONS = 64
MIN_SPEED = 0.001  # World seconds in a physical one.
MAX_SPEED = 1000.0
MAX_UPLOAD_BYTES = 32 * MIB
MAX_UPLOAD_FILES = 256
MAX_FILE_NAME_LENGTH = 200

# In the rate limiter, a message costs one token, and one more for each `BYTES_PER_TOKEN`.
BYTES_PER_TOKEN = 4 * KIB
TOKENS_PER_SECOND = 250
TOKEN_BURST = 2500
# Of the `Pad` messages, or the `Track` messages, that come faster, only the last reaches the world.
PADS_PER_SECOND = 30
PAD_BURST = 30

# These bound what a server sends.
MAX_SERVER_MESSAGE_BYTES = 128 * MIB
MAX_SERVER_MESSAGE_ITEMS = 1 << 23
MAX_ANSWER_BYTES = 8 * MIB
MAX_VALUE_DEPTH = 64  # Of the nested lists and dicts in an answer.
MAX_NEWS_BYTES = 1 * MIB
MAX_TICKET_LENGTH = 128
PAGE_LENGTH = 200  # The items in one page of a query's result.
MAX_CELLS = 9  # In one update of a large world: the user's own cell, and the eight round it.
MAX_ROWS = 1 << 21  # In a picture, which has a row for each body.
MAX_GROUND_CELLS = 1 << 26  # The pixels in all of a picture's grounds.
MAX_CURVES = 64
MAX_CURVE_POINTS = 2048
MAX_CURVE_NAME_LENGTH = 200
CHUNK_BYTES = 16 * KIB  # A file is sent in chunks of this size.
MAX_ASSET_BYTES = 512 * MIB
MAX_ASSET_FILES = 4096
