"""This module has `oris join` and `oris send`, which connect to a served world as a user."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from oris.cli.options import FILE, screenshot
from oris.cli.remote import RemoteWorld, name_option, read_link
from oris.common.control_chars import escape_controls
from oris.common.errors import OrisError
from oris.output.backups import backed_up
from oris.output.terminal import report, tell
from oris.protocol.events import Failure, Notice, Output, Rejection
from oris.system.signals import terminate_as_interrupt

if TYPE_CHECKING:
    from oris.client import User


async def _join(
    link: str, name: str, screenshot: Path | None, video: Path | None, seconds: float
) -> None:
    from oris.client import connect
    from oris.client.ui.windowing.display import has_display, no_display_reason

    if not (screenshot or video or has_display()):
        raise OrisError(f"{no_display_reason()} for a window: use --screenshot out.png")
    async with connect(link, name=name) as user:
        if not (screenshot or video):
            from oris.client.ui.window import show

            await show(user, report=report)
            if user.closed:
                tell(user.closed)
            return
        await user.next_update()  # A model places its avatars in `onJoin`.
        if screenshot:
            from oris.client.render.capture.screenshot import save_screenshot

            await save_screenshot(user, screenshot)
            tell(f"saved {screenshot}")
        if video:
            from oris.output.video import record_session

            await record_session(user, video, seconds)
            tell(f"saved {video}")


async def _join_in_headset(link: str, name: str) -> None:
    from oris.client import connect
    from oris.client.devices.settings import read_settings
    from oris.client.ui.windowing.display import has_display, no_display_reason
    from oris.client.xr.runtime import open_system

    settings = read_settings()
    with open_system() as system:  # It comes first, so that a missing headset adds no avatar.
        if not has_display():
            raise OrisError(f"{no_display_reason()} for the headset's window: set DISPLAY")
        from oris.client.xr.main_loop import show

        async with connect(link, name=name) as user:
            await show(user, system, settings, report)
            if user.closed:
                tell(user.closed)


@click.command()
@click.argument("link")
@name_option("What the others see above your avatar.")
@screenshot
@click.option(
    "--record", type=FILE, help="Save a video, as .mp4 or .gif, and stop. Needs no display."
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 600, min_open=True),
    default=10.0,
    show_default=True,
    help="How long the video is.",
)
@click.option("--vr", is_flag=True, help="Join in a headset, through OpenXR.")
def join(
    link: str, name: str, screenshot: Path | None, record: Path | None, seconds: float, vr: bool
) -> None:
    """Join a served world in a window, or in a headset.

    The link decides your role; - reads it from standard input.
    """
    import asyncio

    if vr and (screenshot or record):
        raise click.UsageError("--vr cannot go with --screenshot or --record")
    link = read_link(link)
    with terminate_as_interrupt(), backed_up(screenshot, record):
        asyncio.run(
            _join_in_headset(link, name) if vr else _join(link, name, screenshot, record, seconds)
        )


@click.command()
@click.argument("link")
@click.argument("file", required=False)
@click.option(
    "-e", "code", metavar="CODE", help="Definitions, statements, or an expression to print."
)
@name_option("Who the edit is from.")
@click.option(
    "--force", is_flag=True, help="Replace even what another user has changed since you opened it."
)
def send(link: str, file: str | None, code: str | None, name: str, force: bool) -> None:
    """Send a FILE (- for standard input) or CODE to a running world. Needs a creator's link."""
    if (file is None) == (code is None):
        raise click.UsageError("give either a FILE or -e CODE")
    remote = RemoteWorld(read_link(link), name)  # On standard input, the link comes first.
    if file is not None:
        from oris.loader import read_text_file
        from oris.protocol.source_text import decode_source

        code = decode_source(
            sys.stdin.buffer.read() if file == "-" else read_text_file(Path(file)), file
        )
    assert code is not None
    if remote.run(lambda user: _send(user, code, file, force)):
        sys.exit(1)


async def _send(user: "User", code: str, file: str | None, force: bool) -> bool:
    """Sends the code, shows what comes back, and says whether any flow failed in it meanwhile."""
    from oris.system.waits import await_failures

    value = ""
    try:
        if file is None and not force:
            value = (await user.ask(code)).text
        else:
            await user.submit(code, file or "<edit>", force)
        await await_failures(user)
    finally:
        shown = Output | Failure | Rejection | Notice
        events = [each for each in user.take_events() if isinstance(each, shown)]
        for event in events:
            report(event)
    if value:
        click.echo(escape_controls(value))
    return any(isinstance(event, Failure) for event in events)
