"""Gives a capture what an observer is told."""

from blastrace.formats.capture.writer import CaptureWriter
from blastrace.formats.entries import Operands
from blastrace.layers.observer import Origin
from blastrace.routines import Call


def capture_call(writer: CaptureWriter, call: Call, origin: Origin, before: Operands | None) -> None:
    details = (origin.site, origin.library, origin.novelty, origin.interface, origin.alignments, origin.via_package)
    writer.write_call(origin.number or 0, call, before, *details)
