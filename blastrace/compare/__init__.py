"""Compares logs by their calls, and holds programs and tests against golden files."""
