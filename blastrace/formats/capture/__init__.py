"""Reads and writes .btrace files. docs/capture.md gives the format byte by byte."""
