# MOVED
from ..adapters.ray_instance import ClusterError, connected, local_ray  # noqa
