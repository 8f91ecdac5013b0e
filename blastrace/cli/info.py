import click

from blastrace.cli._output import say


@click.command()
def command() -> None:
    """Describe the machine for a bug report.

    Lists versions, every OpenCL device with its health, and the variables that matter. The exit status is 3 if no
    device is usable.
    """
    from blastrace.kernels.runtime.device import Device
    from blastrace.kernels.runtime.info import report
    from blastrace.kernels.runtime.selection import choose

    say(report())
    Device.of(choose())  # what would stop a handle ends the command, with its status
