"""Holds a process's memory against its files. It knows nothing of how hookline finds probes."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

from common import Failure, wait_for

# A kernel that made a call of a ten-byte nop puts back its first five bytes. The call stays behind as
# the nop's operand, which is never used.
LONG_NOP = b"\x66\x2e\x0f\x1f\x84"
FORMER_CALL = re.compile(re.escape(LONG_NOP) + b"\xe8....(?=\xc3)", re.DOTALL)

# In a copy of the code the whole call stays. It is harmless, and is not reached once the gate is closed.
COPIED_CALL = re.compile(b"(?<=\x90).....\xe8....(?=\xc3)", re.DOTALL)


class ProbedFile:
    def __init__(self, path):
        self.name, self.inode, self.content = path.name, path.stat().st_ino, path.read_bytes()
        listing = subprocess.run(["readelf", "--sections", "--wide", path], capture_output=True, text=True, check=True).stdout
        found = re.findall(r"\] (\S+) +PROGBITS +\w+ (\w+) (\w+)", listing)
        self.sections = {name: (int(offset, 16), int(size, 16)) for name, offset, size in found}

    def mappings(self, pid, right):
        """(address, offset, size) of each mapping that has that right, such as "x"."""
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights, offset, _, inode, *path = line.split()
            if int(inode) == self.inode and right in rights and not path[0].startswith("/memfd:"):
                start, end = (int(number, 16) for number in span.split("-"))
                yield start, int(offset, 16), end - start

    def place_of(self, pid, section, right):
        offset, size = self.sections[section]
        (address,) = (start + offset - first for start, first, length in self.mappings(pid, right) if first <= offset < first + length)
        return address, size

    def raised_gate(self, pid):
        """Every USDT semaphore, and every gate of hookline's, is in this section."""
        if ".probes" not in self.sections:
            return None
        gates = read(pid, *self.place_of(pid, ".probes", "w"))
        if rest := gates.lstrip(b"\0"):
            return Failure("gate", f"byte {len(gates) - len(rest)} of .probes in {self.name} is {rest[0]} in process {pid}")
        return None

    def changed_code(self, pid, moved_code):
        """All the code is compared, so a breakpoint in a wrong place shows too."""
        code = moved_code or list(self.mappings(pid, "x"))
        assert code, f"process {pid} does not run the private copy of {self.name}"
        for address, offset, size in code:
            found = read(pid, address, min(size, len(self.content) - offset))
            if not self.content.startswith(found, offset):
                found = FORMER_CALL.sub(LONG_NOP + bytes(5), found)
            if moved_code:
                found = COPIED_CALL.sub(lambda call, at=offset: call[0] if self.content.startswith(call[0], at + call.start()) else LONG_NOP + bytes(5), found)
            if not self.content.startswith(found, offset):
                place = next(place for place, byte in enumerate(found) if byte != self.content[offset + place])
                around = slice(max(0, place - 6), place + 6)
                was = self.content[offset:][around].hex(" ")
                return Failure("site", f"around offset {offset + place:#x} of {self.name}, process {pid} has {found[around].hex(' ')} for {was}")
        return None

    def require_untouched(self, pid, moved_code=None):
        """Some kernels release a link a moment after its last descriptor is closed."""

        def fault():
            return self.raised_gate(pid) or self.changed_code(pid, moved_code)

        if not wait_for(lambda: not fault(), interval=0.25) and (failure := fault()):
            raise failure


class EventSessions:
    """Stands in for the files of .NET, which gets no probe. One of its threads awaits callers, and one more writes each stream."""

    def require_untouched(self, pid, _):
        def has_none():
            with suppress(FileNotFoundError, ProcessLookupError):
                return sum(name.read_text() == ".NET EventPipe\n" for name in Path(f"/proc/{pid}/task").glob("*/comm")) == 1
            return False

        if not wait_for(has_none, interval=0.05):
            raise Failure("gate", f"process {pid} still writes a stream of events")


def read(pid, address, size):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        found = os.pread(memory.fileno(), size, address)
    assert len(found) == size
    return found
