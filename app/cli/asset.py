"""This module has `oris asset`, which measures and shows a model file."""

import json
from pathlib import Path

import click

from oris.cli.options import FILE, screenshot
from oris.common.errors import OrisError
from oris.output.terminal import tell


@click.command()
@click.argument("file", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print triangles, area and bounds as JSON.")
@screenshot
def asset(file: Path, as_json: bool, screenshot: Path | None) -> None:
    """View a VRML97, glTF, GLB, OBJ, STL or PLY file in a window, and measure it."""
    from oris.client.ui.windowing.display import has_display, no_display_reason
    from oris.scene.errors import SceneError
    from oris.scene.loading import load_model_file
    from oris.scene.measure import summary

    try:
        model = load_model_file(file)
    except SceneError as error:
        raise OrisError(str(error)) from None
    for warning in model.warnings:
        tell(f"warning: {warning}")
    measures = summary(model)
    if as_json:
        click.echo(json.dumps(measures))
    else:
        click.echo(f"triangles  {measures['triangles']:,}\narea       {measures['area']:.6g}")
        for name, corner in zip(("from", "to"), measures["bounds"] or (), strict=False):
            click.echo(f"{name:10} {', '.join(f'{each:.6g}' for each in corner)}")
    if screenshot:
        from oris.client.render.capture.screenshot import save_model_screenshot

        save_model_screenshot(model, screenshot)
    elif not as_json and not has_display():
        tell(f"{no_display_reason()} for the viewer: use --screenshot out.png")
    elif not as_json:
        from oris.client.ui.viewer import view_model

        view_model(model, file.name)
