"""Judges a program's calls as they return, and stops at the first that is wrong, crashes or hangs."""
