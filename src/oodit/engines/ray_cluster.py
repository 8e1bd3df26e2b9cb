"""Starting a private Ray on this machine, or joining the user's cluster."""

import logging
import os
import sys
from contextlib import redirect_stdout
from typing import Any
from unittest.mock import patch

from oodit.core import runtime
from oodit.errors import InputError, naming_extras

#: Listen on loopback only, and report no usage.
_PRIVATE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
#: Ray reads the first of those as it is imported, which the caller may have done already.
_LISTENS_OUTSIDE = "ray._private.ray_constants.ENABLE_RAY_CLUSTER"
#: Without a dashboard, that server only gathers usage statistics, and it queries the clouds'
#: metadata addresses even when those are turned off. Ray has no setting for it, so this private
#: method is replaced. If it is renamed, that fails rather than let the server start.
_START_API_SERVER = "ray._private.node.Node.start_api_server"


def connected(address: str | None) -> Any:
    """The `ray` module. A connection that the process has is used, and a new one lasts as long as
    the process does, as Ray's own libraries have it."""
    if sys.modules.get("ray") is not None and sys.modules["ray"].is_initialized():
        return sys.modules["ray"]
    address = address or os.environ.get("RAY_ADDRESS")
    # Afterwards the environment is as it was, whatever Ray has set meanwhile.
    with patch.dict(os.environ, {} if address else _PRIVATE), redirect_stdout(sys.stderr):
        with naming_extras():
            import ray

        quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        try:
            if address:
                ray.init(address, **quiet)
            else:
                with patch(_START_API_SERVER, return_value=None), patch(_LISTENS_OUTSIDE, False):
                    ray.init(
                        "local", num_cpus=runtime.thread_count(), include_dashboard=False, **quiet
                    )
        except (ConnectionError, ValueError, RuntimeError) as error:
            where = f"reach Ray at {address}" if address else "start Ray"
            raise InputError(f"Cannot {where}: {error}") from error
    _keep_off_standard_output(ray._private.worker)
    return ray


def _keep_off_standard_output(worker: Any) -> None:
    """Ray would tell of a worker's death there, in the middle of the results."""
    tell = worker.print_to_stdstream
    worker.print_to_stdstream = lambda data, *more, **named: tell(
        data | {"is_err": True}, *more, **named
    )
