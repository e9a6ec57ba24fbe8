"""This module has `oris doctor`, which reports what works on this machine."""

import click

from oris.common.control_chars import escape_controls


@click.command()
@click.argument("parts", nargs=-1)
def doctor(parts: tuple[str, ...]) -> None:
    """Report on graphics, audio, devices and extras, and say how to mend each.

    Name some PARTS to try only those. The exit status is then 1 unless they all work.
    """
    from oris.doctor import CHECKS, run_checks

    known = {check.name: check for check in CHECKS}
    for part in parts:
        if part not in known:
            raise click.UsageError(f"there is no part {part!r}: the parts are {', '.join(known)}")
    width = max(map(len, parts or known))
    all_work = True
    for result in run_checks([known[name] for name in parts or known]):
        mark = click.style("ok", "green") if result.works else click.style("no", "yellow")
        click.echo(f"{result.name:{width}}  {mark}  {escape_controls(result.text)}")
        all_work &= result.works
    if parts and not all_work:
        raise SystemExit(1)
