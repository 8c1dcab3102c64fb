# MOVED
from ..adapters.workers import JobError, LongJob, RayWorkers, open_workers as ray_workers  # noqa
