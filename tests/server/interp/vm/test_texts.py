"""Long texts share their characters as they grow, and none of them ever changes."""

import random

import pytest

from tests.support import world_of


@pytest.mark.parametrize("seed", range(4))
def test_texts_that_grow_at_either_end_keep_their_characters(seed):
    draw, expected = random.Random(seed), ["x" * 120, "", "é" * 200, "λ" * 40]
    world = world_of(
        """string[] texts;
        void grow(int at, string before, string after) { texts.push(before + texts[at] + after); }
        void among(int at, string piece) { texts.push([piece, texts[at], piece].join(", ")); }
        void litter(void) { for (int i = 0; i < 100; i++) new float[10000]; }"""
    )
    for text in expected:
        world.eval(f'texts.push("{text}")')

    def piece():
        return draw.choice("ab" * 30 + "λ") * draw.choice([0, 0, 1, 3, 70])

    for round in range(400):
        at = draw.choice([len(expected) - 1] * 3 + [draw.randrange(len(expected))])
        before, after = piece(), piece()
        if round % 10:
            world.eval(f'grow({at}, "{before}", "{after}")')
            expected.append(before + expected[at] + after)
        else:
            world.eval(f'among({at}, "{before}")')
            expected.append(", ".join([before, expected[at], before]))
        if round % 50 == 49:  # Only the newest texts keep their buffers through a collection.
            world.eval("execute { while (texts.size() > 20) texts.removeAt(0); litter(); }")
            del expected[:-20]
            world.eval("litter()")
            assert world.eval("texts") == expected
