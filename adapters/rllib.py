"""A Ray instance that stays on this machine."""

import os
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ..envs.extras import require

ray = require("ray", "rllib")
_ray_constants = require("ray._private.ray_constants", "rllib")


@contextmanager
def local_ray(num_cpus: int = 1) -> Iterator[None]:
    """Start Ray on loopback, with no dashboard and no usage reports, and shut it down afterwards."""
    # Unless clusters are off, Ray swaps a loopback address for an outward one. Despite its name the variable
    # applies on Linux too. It reaches Ray's new processes, while this one has already read it into a constant.
    private = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with (
        TemporaryDirectory() as home,
        patch.dict(os.environ, private),
        patch.object(_ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        # Even with reports off, Ray asks cloud metadata servers where it runs, unless its home holds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        try:
            with patch.dict(os.environ, HOME=home, USERPROFILE=home, PYTHONUSERBASE=site.getuserbase()):
                ray.init(
                    address="local",
                    num_cpus=num_cpus,
                    include_dashboard=False,
                    object_store_memory=2**28,
                    _node_ip_address="127.0.0.1",
                )
            yield
        finally:
            ray.shutdown()
