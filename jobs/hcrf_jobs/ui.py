from typing import Annotated

import typer

import hcrf


def ui(
    port: Annotated[int, typer.Option(help="The port, on 127.0.0.1.", min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open MLflow's view of the runs made in this folder."""
    hcrf.ui(port, open_browser=browser)
