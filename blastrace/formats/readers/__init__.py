"""A module for each text format. To add one, define its `FORMAT` and list it here."""

from importlib import import_module

_MODULES = """trace bench profile events tensile_error mkl cublas lt hipblaslt aocl onednn tunableop clblast
bench_result comments"""
FORMATS = [import_module(f"{__name__}.{name}").FORMAT for name in _MODULES.split()]
