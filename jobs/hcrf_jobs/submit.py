from typing import Annotated

import typer

import hcrf


def submit(
    command: Annotated[list[str], typer.Argument(help="An hcrf command, after `--`.")],
    address: Annotated[
        str | None, typer.Option(help="The Ray dashboard, as http://HOST:8265; or set RAY_ADDRESS.")
    ] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the job's id and leave.")] = False,
) -> None:
    """Run a command as a job on a Ray cluster, and exit with its code."""
    job = hcrf.submit(command, address=address, detach=detach)
    if detach:
        print(job.job_id)
    raise typer.Exit(job.exit_code or 0)
