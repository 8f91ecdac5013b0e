"""Serves a program while it runs: reads the ring, answers the mailbox, and keeps room in the capture."""

import ctypes
import os
import struct
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from blastrace.formats import Unseen
from blastrace.formats.capture.framing import Kind
from blastrace.layers.settings import Settings
from blastrace.record.auditing import Auditor, RunningCall
from blastrace.record.channel import Channel
from blastrace.record.device_calls import DeviceCalls
from blastrace.record.device_schema import DeviceListing
from blastrace.record.findings import Findings
from blastrace.record.listings import call_of, key_of, shape_for, split_by_device
from blastrace.record.logs import Logs
from blastrace.record.native_calls import NativeCalls
from blastrace.record.python_api import PythonApi
from blastrace.record.schema import ENTRIES, FIRST_UNLOGGED, Decision, Reply, Stage, Topic
from blastrace.record.sites import Sites
from blastrace.record.tally import Batches, Consumer
from blastrace.routines.errors import Error

if TYPE_CHECKING:
    from blastrace.backends.offload import Offload

_TOPIC = struct.Struct("<Q")


class Server:
    """Without layers in `settings`, the counted calls go to `summarize`."""

    def __init__(
        self,
        recorder: ctypes.CDLL,
        directory: Path,
        settings: Settings,
        offload: "Offload | None",
        summarize: Consumer,
        auditor: Auditor | None,
    ) -> None:
        self.failure: Error | None = None  # why we stopped a process of the program
        self._offload = offload
        with ExitStack() as resources:
            self.channel = resources.enter_context(closing(Channel(recorder, directory)))
            self.logs = resources.enter_context(
                closing(Logs(self.channel, directory, settings, auditor, offloads=bool(offload)))
            )
            self._sites = resources.enter_context(closing(Sites()))
            self._resources = resources.pop_all()
        self._findings = Findings(self.channel.control)
        self._native = NativeCalls(self.logs, self._sites, offload, summarize)
        self._counted = Batches(summarize)
        self._device = DeviceCalls(self.logs, self._sites, self._counted, self._findings.note)
        self._python = PythonApi(self.channel, self.logs, self._findings, self._counted)

    def serve(self, milliseconds: int) -> None:
        """Waits this long at most for something to do, and does it."""
        self.channel.wait(milliseconds)
        message = self.channel.take_message()
        self._catch_up()  # so that calls stay in order, whichever way they come
        if message is not None:
            self.channel.reply(self._reply_to(Topic(_TOPIC.unpack_from(message)[0]), message[_TOPIC.size :]))
        if self.logs.capture:
            self.logs.capture.tend()

    def running_calls(self) -> list[RunningCall]:
        """Those of the run's own that are under way, or were when their process ended."""
        slots = [slot for slot in self.channel.slots_in_use() if slot.call.head.number < FIRST_UNLOGGED]
        self._catch_up()
        running = []
        for slot in slots:
            key, head, in_library = key_of(slot.call), slot.call.head, slot.stage == Stage.LIBRARY
            if head.entry < len(ENTRIES):
                running.append(RunningCall(call_of(key), self._native.origin_of(slot.call, shape_for(key)), in_library))
            elif on_device := self._device.running(head.number):
                running.append(RunningCall(*on_device, in_library))
        return running

    def finish(self, also_unseen: list[Unseen], seconds: float) -> list[Unseen]:
        """Completes the logs of a program that ran so long, and gives what they lack."""
        self.channel.close()
        self._catch_up()
        self._native.close()
        self._device.close()
        self._python.close()
        self._counted.flush()
        unseen = [*self._findings.unseen(), *also_unseen]
        self.logs.finish(unseen, seconds)
        return unseen

    def close(self) -> None:
        self._resources.close()

    def _catch_up(self) -> None:
        for block in self.channel.take_listings():
            for part, is_of_device in split_by_device(block):
                if is_of_device:
                    self._device.take_listing(DeviceListing.from_buffer_copy(part))
                else:
                    self._native.take_listings(part)

    def _reply_to(self, topic: Topic, message: memoryview) -> bytes:
        match topic:
            case Topic.OBJECT | Topic.CHILD | Topic.ESCAPED_CHILD:
                self._findings.add(os.fsdecode(bytes(message)), escaped=topic is Topic.ESCAPED_CHILD)
                return b""
            case Topic.SITE:
                return bytes(Reply(Decision.RUN, self._site_number(bytes(message))))
            case Topic.PYTHON:
                if self.logs.text.profile:  # it lists calls in the order of their first use
                    self._native.tally.flush()
                return self._python.answer(message)
        try:
            if topic is Topic.DEVICE:
                return self._device.answer(message)
            return self._native.begin(message) if topic is Topic.BEGIN else self._native.end(message)
        except Error as error:
            self.failure = self.failure or error
            return bytes(Reply(Decision.ABORT))
        finally:
            self.logs.drop_spent_routes()

    def _site_number(self, message: bytes) -> int:
        if known := self._sites.find(message):
            return known.number
        site = self._sites.add(message)
        if self.logs.capture and site.entry:
            library = self._native.library_at(site)
            fields = {"number": site.number, "site": site.name, "entry": site.entry.name, "novelty": int(site.novelty)}
            self.logs.capture.writer.write_fields(
                Kind.SITE, fields | {"library": dict(library), "via_package": site.via_package}
            )
        return site.number
