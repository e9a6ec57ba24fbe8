"""Synthesises the plaza's sounds: `python tools/plaza_sounds.py`."""

import wave
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent.parent / "assets/worlds/plaza/sounds"
RATE = 16_000  # This many samples make a second.
# A church bell's hum, prime, tierce, quint, nominal and two higher partials: each has its ratio to
# the prime, its strength, and the seconds in which it falls to a third.
PARTIALS = [(0.5, 0.6, 1.3), (1, 0.8, 0.9), (1.2, 0.7, 0.7), (1.5, 0.25, 0.5), (2, 1, 0.5)]
PARTIALS += [(3, 0.45, 0.25), (4.1, 0.3, 0.12)]

rng = np.random.default_rng(1)


def moments(seconds):
    """Returns the time of each sample."""
    return np.arange(round(seconds * RATE)) / RATE


def noise(seconds, low, high):
    """Returns noise between `low` and `high` Hz. It is made from its spectrum, so it loops."""
    hertz = np.fft.rfftfreq(len(moments(seconds)), 1 / RATE)
    band = hertz / (hertz + low) / (1 + (hertz / high) ** 2)
    samples = np.fft.irfft(band * np.exp(2j * np.pi * rng.random(len(hertz))))
    return samples / samples.std()


def bell():
    """Returns a bell on G (392 Hz), struck at each end of one swing of 3 seconds."""
    t, samples = moments(3), 0
    for when, force in (0.3, 1.0), (1.05, 0.7):
        since = (t - when).clip(0)
        for ratio, strength, ringing in PARTIALS:
            for beat in 0, 1.3:  # A bell is never quite round, so each partial is a pair.
                wave_ = np.sin(2 * np.pi * (392 * ratio + beat) * since)
                samples += force * strength * np.exp(-since / ringing) * wave_
    return samples * ((3 - t) / 0.8).clip(0, 1)  # The last 0.8 s fade out.


def water():
    """Returns a hiss with bubbles, each of which rises in pitch as it dies away."""
    samples, t = noise(4, 900, 3500), moments(0.04)
    for _ in range(900):
        hertz = rng.uniform(600, 2800)
        bubble = np.sin(2 * np.pi * hertz * (t + 6 * t**2)) * np.exp(-t * hertz / 9)
        places = (rng.integers(len(samples)) + np.arange(len(t))) % len(samples)
        samples[places] += bubble * rng.uniform(0, 2) ** 2
    return samples


def surf():
    swell = np.sin(np.pi * moments(7) / 7) ** 2
    return noise(7, 60, 350) * (0.3 + 0.7 * swell) + 0.35 * noise(7, 700, 2200) * swell**3


def bang():
    t = moments(1.4)
    boom = noise(1.4, 30, 160) * np.exp(-t / 0.22) + noise(1.4, 400, 2500) * np.exp(-t / 0.025)
    crackle = noise(1.4, 1500, 5000) * (noise(1.4, 20, 150) > 1.9) * np.sin(np.pi * t / 1.4) ** 2
    return boom + 0.2 * crackle


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for make in bell, water, surf, bang:
        samples = make()
        with wave.open(str(FOLDER / f"{make.__name__}.wav"), "wb") as file:
            file.setparams((1, 2, RATE, 0, "NONE", ""))  # One channel, of 2 bytes a sample.
            file.writeframes((samples / abs(samples).max() * 30_000).astype("<i2").tobytes())
