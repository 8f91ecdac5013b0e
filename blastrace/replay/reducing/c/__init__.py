"""Writes reproduce.c: `data` makes its arrays, `interface` its calls and `checks` its verdict, for `program`."""
