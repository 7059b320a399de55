"""MLflow's tracking API and pages in one process, which ends when its parent does.

`mlflow server` would add the Assistant, which has no off switch, and can run commands and contact
other services. The WSGI application is the server without it.
"""

import os
import sys
import threading
from typing import Any


def _end_with_parent() -> None:
    os.read(0, 1)  # The parent writes nothing: this returns when its end of the pipe closes.
    os._exit(0)


def application() -> Any:
    """The WSGI application, with its database made or checked. Any WSGI server can run it."""
    from mlflow.server import app
    from mlflow.server.handlers import initialize_backend_stores

    initialize_backend_stores()
    return app


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    import uvicorn

    host, port = sys.argv[1:]
    uvicorn.run(application(), host=host, port=int(port), interface="wsgi", log_level="error")
