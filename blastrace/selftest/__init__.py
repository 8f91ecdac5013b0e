"""Judges a backend on calls that are made up from the routines' descriptions."""
