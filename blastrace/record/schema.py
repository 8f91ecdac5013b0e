"""What the recorder and the server share. header.py writes the same definitions in C, and asserts their layouts."""

from ctypes import Structure, c_bool, c_int64, c_uint16, c_uint32, c_uint64
from enum import IntEnum, IntFlag

from blastrace.formats.capture.native import CallHead
from blastrace.interfaces import clblast, cublas_functions, cublaslt
from blastrace.interfaces.device import DeviceFunction
from blastrace.interfaces.entry_points import entry_points
from blastrace.interfaces.passed import word_positions
from blastrace.record.blind_spots import TRIPWIRES

ENTRIES = list(entry_points().values())  # the recorder knows an entry point by its place here
DEVICE_FUNCTIONS = [*clblast.functions(), *cublas_functions.functions(), cublaslt.MATMUL]  # their numbers follow
MOST_WORDS = max(word_positions(entry)[""] for entry in ENTRIES if not entry.routine.opaque)
FIRST_UNLOGGED = 2**62  # the number of the first call that is not among the run's own
Lock = c_uint64 * 8  # room for a pthread_mutex_t


def function_numbered(number: int) -> DeviceFunction:
    return DEVICE_FUNCTIONS[number - len(ENTRIES)]


class Route(IntFlag):
    """What the recorder does with the calls of an entry point."""

    LIST = 1  # a call joins the ring
    TIME = 2  # and so does its return
    BRIEF = 4  # both with only the classes of its scalars, and no addresses, so that more of them are equal
    CAPTURE = 8  # it is written to the capture, operands and all
    ASK = 16  # the server is shown its operands, and the program waits for its decision
    SCAN = 32  # the same, but only if they hold an abnormal value
    HOLD = 64  # its inputs are kept, to be shown if its outputs are
    LOGGED = 128  # it counts among the run's own calls
    WHOLE = 256  # the calls inside it do not


class Event(IntEnum):
    BEGAN = 0
    RETURNED = 1


class PassedCall(Structure):
    _fields_ = (("head", CallHead), ("words", c_uint64 * MOST_WORDS))


class Listing(Structure):
    """An item of the ring."""

    _fields_ = (("event", c_uint64), ("nanoseconds", c_uint64), ("device_nanoseconds", c_uint64), ("call", PassedCall))


class Stage(IntEnum):
    """Who is at work on a call."""

    FREE = 0
    RECORDER = 1
    LIBRARY = 2


class Slot(Structure):
    """Holds a thread's call while it runs, so that the server can name one that never returned."""

    _fields_ = (("owner", c_uint32), ("stage", c_uint32), ("call", PassedCall))


class Topic(IntEnum):
    """The first word of a message to the server, and what follows it."""

    OBJECT = 0  # the path of a program or library that was loaded
    SITE = 1  # a SiteQuestion, the Python file's name in UTF-32, and names and values, each ended by a zero
    BEGIN = 2  # a PassedCall, an OperandsHead and the inputs
    END = 3  # an OperandsHead and the outputs
    PYTHON = 4  # a request from layers/link.py
    CHILD = 5  # the path of a program that is about to start
    ESCAPED_CHILD = 6  # the same, without the recorder's variables
    DEVICE = 7  # a DeviceStep, and copies from the device


class SiteQuestion(Structure):
    _fields_ = (
        ("entry", c_uint32),
        ("looked_up", c_uint32),  # whether the caller may have found the function with dlsym
        ("offset", c_uint64),  # of the return address, in the calling object
        ("line", c_uint32),
        ("file_length", c_uint32),  # 0 if no Python code of the program's own is running
        ("via_package", c_uint64),
    )


class Decision(IntEnum):
    RUN = 0  # on the program's own library
    ABORT = 1
    REFUSE = 2  # by calling xerbla
    DONE = 3  # the outputs follow
    FETCH = 4  # the areas that follow must be read first


class Reply(Structure):
    _fields_ = (("decision", c_uint64), ("value", c_uint64))  # a site's number, a bad position, or nanoseconds


class Turn(IntEnum):
    """Who acts next on the mailbox. Messages and replies pass through it in pieces."""

    PROGRAM = 0
    TAKE_PIECE = 1
    TAKE_LAST_PIECE = 2
    GIVE_PIECE = 3


class Control(Structure):
    """The start of the shared file. The slots, the mailbox and the ring follow."""

    _fields_ = (
        ("server_lock", Lock),  # held for as long as the server lives
        ("ring_lock", Lock),
        ("mailbox_lock", Lock),
        ("probe_lock", Lock),
        ("capture_lock", Lock),
        ("slot_count", c_uint64),
        ("mailbox_size", c_uint64),
        ("ring_capacity", c_uint64),
        ("calls", c_uint64),  # that are logged
        ("opaque_calls", c_uint64),  # those of them that are known only by name
        ("unlogged_calls", c_uint64),
        ("lost", c_uint64),  # calls and libraries that could not be recorded
        ("unsettled", c_int64),  # calls on a device whose operands are on their way
        ("ring_written", c_uint64),
        ("ring_taken", c_uint64),
        ("message_length", c_uint64),  # at most
        ("piece_position", c_uint64),
        ("piece_length", c_uint64),
        ("capture_end", c_uint64),
        ("capture_allowed", c_uint64),  # the bytes that the server has made room for
        ("capture_wanted", c_uint64),
        ("capture_limit", c_int64),  # on the bytes of operands
        ("capture_room", c_int64),  # what is left of that
        ("unsampled", c_uint32),  # how many of 2**32 repeats of a shape are not asked about after all
        ("turn", c_uint32),
        ("doorbell", c_uint32),
        ("capture_stopped", c_bool),
        ("scans_subnormals", c_bool),
        ("asks_libraries", c_bool),  # what they are; not if the server does their work
        ("closed", c_bool),
        ("tripped", c_bool * len(TRIPWIRES)),
        ("routes", c_uint16 * (len(ENTRIES) + len(DEVICE_FUNCTIONS))),
        ("unlogged_routes", c_uint16 * len(ENTRIES)),  # for the calls inside one that is taken whole
    )
