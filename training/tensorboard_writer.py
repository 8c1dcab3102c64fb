# MOVED
from .run_folder import TensorBoardWriter  # noqa
