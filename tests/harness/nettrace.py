"""Writes streams as .NET's EventPipe does, for programs/mock_diagnostics.c and for the fuzzer."""

import struct
import time

GC_START, GC_END, HEAP_STATS, RESTART, SUSPENDED, SUSPEND, EXCEPTION, ASSEMBLY = KINDS = 1, 2, 4, 7, 8, 9, 80, 154
SPAN_KINDS = 81, 91, 145, 143  # of a wait for a lock, and of a compilation
ANSWER = b"DOTNET_IPC_V1\0" + struct.pack("<HBBHQ", 28, 0xFF, 0, 0, 7)
END = b"\1"


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def text(words):
    return f"{words}\0".encode("utf-16-le", "surrogatepass")


def start_of(name):
    return b"\5\5\1" + struct.pack("<III", 4, 4, len(name)) + name + b"\6"


def block(name, body, position=1):
    """A body whose size is a multiple of four leaves the stream at `position` 1 again, modulo four."""
    head = start_of(name) + struct.pack("<I", len(body))
    return head + bytes(-(position + len(head)) % 4) + body + b"\6"


def records(events, first_number=1):
    """Each event is (kind, thread, nanoseconds, payload). Every header has every field."""
    body, last_time, last_number = b"", 0, 0
    for number, (kind, thread, nanoseconds, payload) in enumerate(events, first_number):
        writer = varint((number - last_number - 1) % 2**32) + varint(1) + varint(0)
        body += b"\x87" + varint(kind) + writer + varint(thread) + varint((nanoseconds - last_time) % 2**64) + varint(len(payload)) + payload
        last_time, last_number = nanoseconds, number
    head_size = 20 + -len(body) % 4
    return struct.pack("<HH", head_size, 1).ljust(head_size, b"\0") + body


def start():
    header = b"Nettrace\x14\0\0\0!FastSerialization.1" + start_of(b"Trace") + struct.pack("<24xQ16x", 10**9) + b"\6"
    kinds = [(0, 0, 0, struct.pack("<I", kind) + text("Microsoft-Windows-DotNETRuntime") + struct.pack("<I", kind)) for kind in KINDS + SPAN_KINDS]
    return header + block(b"MetadataBlock", records(kinds), len(header))


def events(*items, first_number=1):
    return block(b"EventBlock", records(items, first_number))


def collection(number, at=None, length=1000):
    """The events of one in generation 1. Another thread ends the pause, and the runtime sends that first."""
    at = at or time.monotonic_ns() - length
    numbers = struct.pack("<IIII", number, 1, 1, 0)
    return [
        (RESTART, 6, at + length, b""),
        (SUSPEND, 5, at, struct.pack("<II", 1, number)),
        (SUSPENDED, 5, at + 1, b""),
        (GC_START, 5, at + 2, numbers),
        (GC_END, 5, at + 3, numbers),
        (HEAP_STATS, 5, at + 4, struct.pack("<8Q30xQ", *range(1, 9), 100)),
    ]
