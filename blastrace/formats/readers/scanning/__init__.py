"""Finds the records of every text format among a program's other output."""
