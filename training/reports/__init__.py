"""Run folders as one HTML page, with its figures as files too."""

from .page import write_report

__all__ = ["write_report"]
