"""What the recorder and the server say to each other. c/recorder.h and c/link.c define the same."""

from enum import IntEnum
from struct import Struct

CALL, RETURN, SITE, LIBRARY = range(4)  # the kinds of record

SHAPE = Struct("<B??10s7q")  # routine, cblas, wide, flags, integers
RECORD = Struct(f"<Bxx{SHAPE.size}sqiiq4d5Q")  # kind, shape, nanoseconds, process, thread, site, scalars, addresses
BRIEF_RECORD = Struct(f"<B{2 + SHAPE.size}sq{RECORD.size - SHAPE.size - 11}x")  # kind, classes and shape, nanoseconds
CLASSES = Struct("<2b")
TEXT = Struct(f"<BxxxI{RECORD.size - 8}s")  # kind, site, text
COMMAND = Struct("<6q")  # action, operand, offset, length, count, stride
NANOSECONDS = Struct("<q")


class Route(IntEnum):
    """What the recorder does with the calls of a routine."""

    IGNORE = 0
    LIST = 1  # appends a CALL to the ring
    TIME = 2  # and a RETURN
    ASK = 3  # sends the CALL over the socket, and obeys the commands that come back


class Action(IntEnum):
    RUN = 0  # on the program's own BLAS; then send the nanoseconds, and obey again
    FORWARD = 1  # run it, and say no more
    DONE = 2
    REFUSE = 3  # call xerbla
    SEND = 5
    RECEIVE = 6
    ABORT = 7


def command(
    action: Action, operand: int = 0, offset: int = 0, length: int = 0, count: int = 0, stride: int = 0
) -> bytes:
    return COMMAND.pack(action, operand, offset, length, count, stride)
