"""The engine against its targets: beside LuaJIT, and beside a baseline installation of oris.

All times are of CPU. The sides take turns, so that a busy spell of the machine slows all alike.
Each row names its target, and says whether it is met. It reads /proc, and so needs Linux.

ROWS chooses groups of rows, or single ones as in `ordinary:clinic`. The default is all.
"""

import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import click
import trials
from installations import HERE, Installation, built_from
from models.cases import CASES, Case
from models.sides import IN_ORIS, SIDES, Run, run_oris

from oris.loader import bundled_worlds

BASELINE = "c7d50c3"  # The targets are set against this revision, which interpreted bytecode.
OPERATION_TARGETS = {"message": 20, "flow": 10, "body": 10}  # The others must be no slower.
WORLD_CYCLES = 300

Rows = Iterable[tuple[str, Callable[[], None]]]  # Each is a name, and what measures and prints it.


@dataclass
class Bench:
    """A bench has the two installations, and prints the rows."""

    ours: Installation
    baseline: Installation
    rounds: int
    models: Sequence[Path]
    empty_file: Path
    row: str = ""  # This row is being measured.
    missed: int = 0

    def medians(self, trial: Callable[[Installation], float]) -> tuple[float, float]:
        """Returns a trial's seconds on our side and on the baseline, after one run to warm each."""
        pairs = [(trial(self.ours), trial(self.baseline)) for _ in range(self.rounds + 1)]
        ours, theirs = map(statistics.median, zip(*pairs[1:], strict=True))
        return ours, theirs

    def compare(self, target: float, function: Callable[..., float], *arguments: object) -> None:
        self.ratio(*self.medians(lambda side: side.call(function, *arguments)), target)

    def ratio(self, ours: float, theirs: float, target: float, peer: str = "baseline") -> None:
        speed = theirs / ours if ours > 0 else float("inf")
        figures = f"{ours * 1000:10.3f} ms, {peer:8} {theirs * 1000:9.3f}: {speed:7.2f} times"
        self._print(figures, f"at least {target:g}", speed >= target)

    def limit(self, what: str, value: float, limit: float, unit: str) -> None:
        self._print(f"{value:10.3f} {unit} {what}", f"at most {limit:g}", value <= limit)

    def _print(self, figures: str, target: str, is_met: bool) -> None:
        self.missed += not is_met
        print(f"{self.row:28}{figures:50}{target:14}{'met' if is_met else 'MISSED'}", flush=True)


def _name(case: Case) -> str:
    return f"{case.model}-{case.size}"


def standard(bench: Bench) -> Rows:
    """Times the standard models warm, and checks their answers."""

    def measure(case: Case) -> None:
        with SIDES["luajit"]() as luajit:
            sides = [partial(bench.ours.call, run_oris), partial(bench.baseline.call, run_oris)]
            seeds = range(bench.rounds + 1)  # The first only warms each side.
            runs = [[side(case, seed) for side in (*sides, luajit)] for seed in seeds][1:]
        by_side: list[tuple[Run, ...]] = [*zip(*runs, strict=True)]
        if mistakes := case.mistakes([run.measures for run in by_side[0]]):
            raise SystemExit("\n".join([f"Wrong answers in {case.name}:", *mistakes]))
        ours, baseline, lua = (statistics.median(run.seconds for run in each) for each in by_side)
        bench.ratio(ours, baseline, 1)
        if case.size == "large":
            bench.ratio(ours, lua, 3, "LuaJIT")

    return [(_name(case), partial(measure, case)) for case in CASES]


def process(bench: Bench) -> Rows:
    """Times `oris run` as a whole process, less the same installation's run of an empty file.

    The two are run in pairs, since start-up drifts by more than a small model takes.
    """

    def measure(*arguments: object) -> None:
        bench.ratio(*bench.medians(lambda x: x.run(*arguments) - x.run(bench.empty_file)), 1)

    for case in CASES:
        path, cycles = HERE / "models" / f"{case.model}.ors", IN_ORIS[case.model][0] * case.steps
        settings = [f"--set={name}={value}" for name, value in case.settings.items()]
        yield _name(case), partial(measure, path, f"--cycles={cycles + 1}", *settings)
    for name in bundled_worlds():
        yield name, partial(measure, name, f"--cycles={WORLD_CYCLES}")


def ordinary(bench: Bench) -> Rows:
    """Times models that are written as users write them, from opening to the end of the run."""
    paths = [*sorted(HERE.glob("ordinary/*.ors")), *bench.models]
    return [(path.stem, partial(bench.compare, 5, trials.open_and_run, path)) for path in paths]


def operations(bench: Bench) -> Rows:
    """Times programs that each repeat one operation."""
    for path in sorted(HERE.glob("operations/*.ors")):
        target = OPERATION_TARGETS.get(path.stem, 1)
        yield path.stem, partial(bench.compare, target, trials.run_only, path)


def python(bench: Bench) -> Rows:
    """Times the calls that a script makes most often."""
    yield "eval", partial(bench.compare, 1, trials.evaluate, True)
    yield "eval-new", partial(bench.compare, 1, trials.evaluate, False)
    yield "open", partial(bench.compare, 1, trials.open_only, HERE / "models" / "flocking.ors")


def scale(bench: Bench) -> Rows:
    """Measures large worlds, each in a new process, since freed memory would hide growth."""

    def apart(function: Callable[[int], tuple[float, ...]], count: int) -> tuple[float, ...]:
        with Installation(Path(sys.executable)) as fresh:
            return fresh.call(function, count)

    def edits() -> None:
        seconds, growth = apart(trials.edits, 10_000)
        bench.limit("until an edit is in force", seconds * 1000, 50, "ms")
        bench.limit("left by each of 10,000 edits", growth, 100, "bytes")

    def million() -> None:
        cycle, size, saved, loaded = apart(trials.large_flock, 1_000_000)
        bench.limit("a cycle", cycle, 1, "s")
        bench.limit("a bird", size, 300, "bytes")
        bench.limit("to save", saved, 5, "s")
        bench.limit("to load", loaded, 5, "s")

    return [("edits", edits), ("million", million)]


def start(bench: Bench) -> Rows:
    """Times `oris run` on an empty file, first with an empty cache and then with that filled."""

    def empty() -> None:
        with TemporaryDirectory() as folder:
            caches = {"ORIS_CODE_CACHE": folder}
            run = partial(bench.ours.run, bench.empty_file, variables=caches)
            bench.limit("the first time", run(), 5, "s")
            bench.limit("later", statistics.median(run() for _ in range(bench.rounds)), 0.5, "s")

    return [("empty", empty)]


GROUPS = standard, process, ordinary, operations, python, scale, start
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("chosen", metavar="[ROWS]...", nargs=-1)
@click.option("--baseline", type=_FILE, help="The Python of the baseline installation.")
@click.option("--revision", default=BASELINE, show_default=True, help="Or build it from this.")
@click.option(
    "--model",
    "models",
    type=_FILE,
    multiple=True,
    help="One more ordinary model. It runs for the `--cycles N` in its comment, or to its end.",
)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
def main(
    chosen: Sequence[str], baseline: Path | None, revision: str, models: Sequence[Path], rounds: int
) -> None:
    with (
        Installation(Path(sys.executable)) as ours,
        Installation((baseline or built_from(revision)).absolute()) as theirs,
        NamedTemporaryFile(suffix=".ors") as empty_file,
    ):
        bench = Bench(ours, theirs, rounds, models, Path(empty_file.name))
        rows = [(group.__name__, *row) for group in GROUPS for row in group(bench)]
        known = dict.fromkeys(each for kind, name, _ in rows for each in (kind, f"{kind}:{name}"))
        if unknown := [each for each in chosen if each not in known]:
            raise click.UsageError(f"there is no row '{unknown[0]}'. Try: {' '.join(known)}")
        for kind, name, measure in rows:
            bench.row = f"{kind}:{name}"
            if not chosen or kind in chosen or bench.row in chosen:
                measure()
    print(f"Targets missed: {bench.missed}")


if __name__ == "__main__":
    main()
