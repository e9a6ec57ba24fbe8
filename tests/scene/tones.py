"""This module synthesises tones and encodes them as sound files, for tests."""

import io
import wave

import av
import numpy as np

RATE = 8000


def tone(hertz, seconds, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def wav(samples, rate=RATE):
    """`samples` is from -1 to 1, with a column for each channel if there are several."""
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.size // len(samples), 2, rate, 0, "NONE", ""))
        writer.writeframes((samples * 32767).astype("<i2").tobytes())
    return file.getvalue()


def encoded(container, codec, layout):
    file, channels = io.BytesIO(), av.AudioLayout(layout).nb_channels
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate=48_000, layout=layout)
        planes = np.tile(tone(440, 0.5, 48_000), (channels, 1)).astype(np.float32)
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
        frame.rate, frame.pts = 48_000, 0
        output.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()
