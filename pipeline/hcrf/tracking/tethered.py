"""MLflow's command line, ended with all its children if the process that started it dies."""

import os
import signal
import threading


def _end_with_parent() -> None:
    os.read(0, 1)  # The parent writes nothing: this returns when its end of the pipe closes.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from mlflow.cli import cli

    cli()
