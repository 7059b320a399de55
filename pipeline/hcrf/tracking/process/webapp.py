"""MLflow's tracking API and pages. Run as a program, it serves them until its parent ends.

Usage: webapp.py HOST PORT
"""

import os
import sys
import threading
from typing import Any

from hcrf.tracking.process.internals import wsgi_application


def _end_with_parent() -> None:
    os.read(0, 1)  # The parent writes nothing: this returns when its end of the pipe closes.
    os._exit(0)


def application() -> Any:
    """Return the WSGI application, which any WSGI server can run.

    It reads three of the variables that `mlflow server` documents: MLFLOW_BACKEND_STORE_URI,
    MLFLOW_ARTIFACTS_DESTINATION and MLFLOW_SERVE_ARTIFACTS.
    """
    return wsgi_application(
        os.environ["MLFLOW_BACKEND_STORE_URI"],
        os.environ["MLFLOW_ARTIFACTS_DESTINATION"],
        proxy=os.environ.get("MLFLOW_SERVE_ARTIFACTS") != "false",
    )


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import uvicorn

    host, port = sys.argv[1:]
    uvicorn.run(application(), host=host, port=int(port), interface="wsgi", log_level="error")
