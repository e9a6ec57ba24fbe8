"""This module has the programs of `in_oris.ors` in Python, for `machine.py` to compare."""

from math import sqrt


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def calls() -> int:
    return fib(29)


def loops() -> int:
    size, primes = 1_000_000, 0
    crossed = [False] * size
    for n in range(2, size):
        if crossed[n]:
            continue
        primes += 1
        for multiple in range(2 * n, size, n):
            crossed[multiple] = True
    return primes


class Shape:
    def __init__(self, size: float) -> None:
        self.size = size

    def area(self) -> float:
        return self.size * self.size


class Disc(Shape):
    def area(self) -> float:
        return 3.14 * self.size * self.size


class Wedge(Shape):
    def area(self) -> float:
        return 0.5 * self.size * self.size


def dispatch() -> float:
    shapes = [kind(float(i)) for i in range(100) for kind in (Shape, Disc, Wedge)]
    total = 0.0
    for _ in range(3000):
        for shape in shapes:
            total += shape.area()
    return total


class Body:
    """A body has a float for each axis, which is far quicker in Python than a class of vectors."""

    def __init__(self, n: int) -> None:
        self.x, self.y, self.z = float(n), 0.1 * n * n, 1 / (n + 1)
        self.vx, self.vy, self.vz = 0.0, 0.1 * n, -0.2 * n
        self.mass = 1 / (n + 1)


def nbody() -> float:
    bodies = [Body(n) for n in range(5)]
    for _ in range(20_000):
        for i in range(5):
            one = bodies[i]
            for j in range(i + 1, 5):
                other = bodies[j]
                x, y, z = other.x - one.x, other.y - one.y, other.z - one.z
                square = x * x + y * y + z * z
                pull = 0.0001 / (square * sqrt(square))
                on_one, on_other = other.mass * pull, one.mass * pull
                one.vx += x * on_one
                one.vy += y * on_one
                one.vz += z * on_one
                other.vx -= x * on_other
                other.vy -= y * on_other
                other.vz -= z * on_other
        for body in bodies:
            body.x += body.vx * 0.0001
            body.y += body.vy * 0.0001
            body.z += body.vz * 0.0001
    return bodies[0].x
