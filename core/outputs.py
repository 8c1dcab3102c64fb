# MOVED
from .files import contents, check_output_folder, check_output_file, starts_document  # noqa
