"""The server's side of the file that it shares with the program, through the functions in c/channel.c."""

import ctypes
import fcntl
import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from blastrace.record.schema import FIRST_UNLOGGED, Control, Listing, Slot, Turn
from blastrace.routines.errors import SettingError

_SIZES = (2**23, 2**20, 2**14)  # in bytes; the later ones are for a disk that is nearly full
_BLOCK = 2048  # listings
_HUGE_PAGE = 2**21


def _room_for(size: int) -> memoryview:
    """For large operands, touching fresh memory would cost more than copying them, but for huge pages."""
    if size < _HUGE_PAGE:
        return memoryview(bytearray(size))
    memory = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    with suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory)


class Channel:
    def __init__(self, recorder: ctypes.CDLL, directory: Path) -> None:
        self.recorder = recorder
        self._file = (directory / "channel").open("x+b")
        size = self._reserve(directory)
        memory = mmap.mmap(self._file.fileno(), size)
        self.control = control = Control.from_buffer(memory)
        control.slot_count, control.mailbox_size = size // 8 // ctypes.sizeof(Slot), size // 8
        self._slots = (Slot * control.slot_count).from_buffer(memory, ctypes.sizeof(Control))
        mailbox_start = ctypes.sizeof(Control) + ctypes.sizeof(self._slots)
        self._mailbox = memoryview(memory)[mailbox_start : mailbox_start + control.mailbox_size]
        control.ring_capacity = (size - mailbox_start - control.mailbox_size) // ctypes.sizeof(Listing)
        control.unlogged_calls = FIRST_UNLOGGED
        self._block = (Listing * _BLOCK)()
        self._message, self._unsent = memoryview(b""), memoryview(b"")
        recorder.blastrace_next_number.restype = ctypes.c_uint64
        recorder.blastrace_open(ctypes.byref(control))

    def _reserve(self, directory: Path) -> int:
        """Takes the disk blocks now, since a write to a mapped hole on a full disk kills the writer."""
        for size in _SIZES:
            with suppress(OSError):
                os.ftruncate(self._file.fileno(), 0)
                os.posix_fallocate(self._file.fileno(), 0, size)
                return size
        self._file.close()
        raise SettingError(f"there is no room for a temporary file in {directory.parent}; set TMPDIR to another folder")

    def wait(self, milliseconds: int) -> None:
        """Or until the program has something for us."""
        self.recorder.blastrace_wait(milliseconds)

    def take_listings(self) -> Iterator[bytes]:
        """Those that are in the ring now, in blocks."""
        for left in range(self.control.ring_written - self.control.ring_taken, 0, -_BLOCK):
            count = self.recorder.blastrace_take_listings(self._block, min(left, _BLOCK))
            yield ctypes.string_at(self._block, count * ctypes.sizeof(Listing))

    def take_message(self) -> memoryview | None:
        """Does our part of any exchange that is under way. A message that is whole must be replied to."""
        turn = self.recorder.blastrace_turn()
        if turn == Turn.GIVE_PIECE:
            self.reply(self._unsent)
        elif turn != Turn.PROGRAM:
            start, length = self.control.piece_position, self.control.piece_length
            if start == 0:  # also after a sender that died in mid-sentence
                self._message = _room_for(self.control.message_length)
            self._message[start : start + length] = self._mailbox[:length]
            if turn == Turn.TAKE_LAST_PIECE:
                message, self._message = self._message[: start + length], memoryview(b"")
                return message
            self.recorder.blastrace_give_turn()
        return None

    def reply(self, data: bytes | memoryview) -> None:
        length = self.control.piece_length = min(len(data), len(self._mailbox))
        self._mailbox[:length], self._unsent = data[:length], memoryview(data)[length:]
        self.recorder.blastrace_give_turn()

    def next_number(self) -> int:
        return int(self.recorder.blastrace_next_number())

    def slots_in_use(self) -> list[Slot]:
        """Copies, less any that changed while they were made."""
        copies = [(Slot.from_buffer_copy(slot), slot) for slot in self._slots if slot.stage]
        steady = [copy for copy, slot in copies if copy.stage and bytes(copy) == bytes(slot)]
        return sorted(steady, key=lambda slot: slot.call.head.number)

    @property
    def in_use(self) -> bool:
        """Whether any process that has loaded the recorder is alive."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(self._file, fcntl.LOCK_UN)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        """The processes that are left go on unrecorded."""
        if not self._file.closed:
            self.recorder.blastrace_close()
            self._file.close()
