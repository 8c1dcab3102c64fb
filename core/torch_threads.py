# MOVED
from .concurrency import torch_threads  # noqa
