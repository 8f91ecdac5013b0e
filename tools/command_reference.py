"""The page docs/commands.md, from the commands' own help."""

from collections.abc import Iterator

import click

from blastrace.cli import BAD_INPUT, NO_DEVICE, OUR_BUG, group

HEAD = f"""\
# Commands

<!-- Generated from the commands by `make generate`. -->

`blastrace COMMAND --help` prints the same text, and `blastrace --version` the version. [Logging](logging.md#variables)
and [Devices](devices.md) list the environment variables.

## Exit statuses

| Status | Meaning |
|---|---|
| 0 | Fine. |
| 1 | A finding: a wrong result or a difference. |
| {BAD_INPUT} | Bad usage or input, or nothing to work on: no call could be replayed, or a golden's program failed. |
| {NO_DEVICE} | The command needs an OpenCL device, and none is usable. |
| {OUR_BUG} | A bug in blastrace. |
| 130, 141 | It was interrupted, or the reader of its output closed the pipe. |

`run` exits with its program's status instead. `reduce` exits with 0 once it has written a reproducer.
"""


def page() -> str:
    root = click.Context(group, info_name="blastrace", terminal_width=116, **group.context_settings)
    return "\n".join([HEAD, *_sections(root)])


def _sections(parent: click.Context) -> Iterator[str]:
    for name in parent.command.list_commands(parent):
        command = parent.command.get_command(parent, name)
        context = click.Context(command, parent, name, **command.context_settings)
        if isinstance(command, click.Group):
            yield from _sections(context)
        else:
            yield f"## {context.command_path.removeprefix('blastrace ')}\n\n```text\n{command.get_help(context)}\n```\n"
