"""Writes calls as lines of text."""
