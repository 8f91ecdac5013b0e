"""Where a log's calls, flops and time go: as text, as JSON and as a page."""

from blastrace.report.summary import Summary
from blastrace.report.text import brief

__all__ = ["Summary", "brief"]
