import click

from blastrace.cli._output import say


@click.command()
def command() -> None:
    """Describe the machine for a bug report.

    Lists versions, every OpenCL device with its health, and the variables that matter. The exit status is 3 if no
    device is usable.
    """
    from blastrace.backends.info import report
    from blastrace.backends.registry import require_pyopencl

    say(report())
    require_pyopencl()
    from blastrace.kernels.runtime.device import Device
    from blastrace.kernels.runtime.selection import choose

    Device.of(choose())  # what would stop a handle ends the command, with its status
