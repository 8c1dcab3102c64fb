"""Run folders as figures, tables and one HTML page."""

from .curves import learning_curves
from .page import TrainingReport, make_report, write_report

__all__ = ["TrainingReport", "learning_curves", "make_report", "write_report"]
