"""Starting a private Ray on this machine, or joining the user's cluster."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch

from oodit.core import runtime
from oodit.errors import InputError, naming_extras

#: Ray reads these as it is imported: listen on loopback only, and report no usage.
_PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
#: Ray logs as an error that a restart would fail if the model were dropped. The driver keeps it.
_QUIET = {"RAY_BACKEND_LOG_LEVEL": "fatal"}
#: Without a dashboard, that server only gathers usage statistics, and it queries the clouds'
#: metadata addresses even when those are turned off. Ray has no setting for it, so this private
#: method is replaced. If it is renamed, that fails rather than let the server start.
_START_API_SERVER = "ray._private.node.Node.start_api_server"


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Yields the `ray` module. What Ray prints goes to standard error, away from the results."""
    settings = _QUIET | dict(os.environ) | ({} if address else _PRIVATE)
    # Afterwards the environment is as it was, whatever Ray has set meanwhile.
    with patch.dict(os.environ, settings), redirect_stdout(sys.stderr):
        with naming_extras():
            import ray
            import ray.data

        quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        try:
            if address:
                ray.init(address, **quiet)
            else:
                with patch(_START_API_SERVER, return_value=None):
                    ray.init(
                        "local", num_cpus=runtime.thread_count(), include_dashboard=False, **quiet
                    )
        except (ConnectionError, ValueError, RuntimeError) as error:
            where = f"reach Ray at {address}" if address else "start Ray"
            raise InputError(f"Cannot {where}: {error}") from error
        try:
            logging.getLogger("ray.data").setLevel(logging.CRITICAL)
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield ray
        finally:
            ray.shutdown()
