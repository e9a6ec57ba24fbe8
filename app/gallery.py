"""This module lists the bundled example worlds, reads their opening comments, and copies them."""

from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from oris.common.errors import OrisError, cause_of
from oris.loader import bundled_worlds
from oris.server.interp.syntax.diagnostics import did_you_mean


@dataclass(frozen=True)
class Example:
    """An example is a bundled world.

    Its `NAME.ors` opens with a comment: the headline `// Title: summary.`, and then its rules.
    """

    name: str
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / f"{self.name}.ors"

    @property
    def headline(self) -> str:
        return opening_comment(self.model).partition("\n")[0]

    def copy_to(self, target: Path) -> None:
        """Copies the world into a new or empty folder, as files that can be edited."""
        try:
            if target.exists() and (not target.is_dir() or any(target.iterdir())):
                raise OrisError(
                    f"{target} is there already, and was left as it is; "
                    f"name a new or empty folder: oris new {self.name} FOLDER"
                )
            for original in sorted(self.folder.rglob("*")):
                if original.is_file():
                    copy = target / original.relative_to(self.folder)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    with copy.open("xb") as file:
                        file.write(original.read_bytes())
        except OSError as error:
            raise OrisError(f"cannot copy {self.name} to {target}: {cause_of(error)}") from None


def examples() -> list[Example]:
    return [Example(name, description.parent) for name, description in bundled_worlds().items()]


def example(name: str) -> Example:
    known = {each.name: each for each in examples()}
    if name not in known:
        hint = did_you_mean(name, known) or f"those are: {', '.join(known)}"
        raise OrisError(f"there is no bundled world called {name}; {hint}")
    return known[name]


def edits_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("edits/*.ors"))


def opening_comment(path: Path) -> str:
    """Returns the comment at the top of a file, without the `// ` of each line."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return "\n".join(line[3:] for line in takewhile(lambda line: line.startswith("//"), lines))
