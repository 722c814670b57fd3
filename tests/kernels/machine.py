"""Boots one of Debian's kernels under emulation, and runs commands in it.

The guest has busybox, no network device, and one empty disk as slow as a cloud's, to swap to.
programs/agent.c starts each command there, and carries its streams over a virtio port. Files are
copied in as the tests need them.
"""

import contextlib
import enum
import io
import lzma
import os
import queue
import shutil
import signal
import socket
import struct
import subprocess
import tarfile
import threading
import time
from pathlib import Path

import pytest

from harness import TIMEOUT, execute

PROGRAMS = Path(__file__).resolve().parent / "programs"
# In the order of their dependencies. Each kernel has some of them built in.
MODULES = ["virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci", "virtio_console", "virtio_blk", "overlay"]
# A warning in the kernel ends the machine too, so that no test passes over one.
KERNEL_OPTIONS = "quiet panic=-1 oops=panic panic_on_warn=1 cryptomgr.notests no_timer_check maxcpus=1"

Kind = enum.IntEnum("Kind", "READY START STARTED INPUT SIGNAL OUTPUT ERRORS EXITED", start=0)
HEADER = struct.Struct("<iiiI")
MAX_BODY = 65536


class Output:
    def __init__(self, machine):
        self.machine, self.bytes, self.ended = machine, b"", False

    def receive(self, body):
        self.bytes += body
        self.ended = not body

    def readline(self):
        self.machine.wait_for(lambda: self.ended or b"\n" in self.bytes)
        line, newline, self.bytes = self.bytes.partition(b"\n")
        return (line + newline).decode(errors="replace")

    def __iter__(self):
        return iter(self.readline, "")

    def read(self):
        self.machine.wait_for(lambda: self.ended)
        text, self.bytes = self.bytes.decode(errors="replace"), b""
        return text


class Input(io.RawIOBase):
    def __init__(self, machine, descriptor):
        self.machine, self.descriptor = machine, descriptor

    def writable(self):
        return True

    def write(self, data):
        body = bytes(data[:MAX_BODY])
        if body:
            self.machine.send(Kind.INPUT, number=self.descriptor, body=body)
        return len(body)

    def close(self):
        if not self.closed:
            super().close()
            self.machine.send(Kind.INPUT, number=self.descriptor)


class Process:
    """A command in the guest. It behaves like what harness.start returns."""

    def __init__(self, machine, pid, descriptor):
        self.machine, self.pid, self.returncode = machine, pid, None
        self.stdin = io.TextIOWrapper(io.BufferedWriter(Input(machine, descriptor)))
        self.stdout, self.stderr = Output(machine), Output(machine)

    def send_signal(self, number):
        self.machine.send(Kind.SIGNAL, self.pid, number)

    def kill(self):
        """Ends its descendants too."""
        self.machine.send(Kind.SIGNAL, -self.pid, signal.SIGKILL)

    def wait(self):
        self.machine.wait_for(lambda: self.returncode is not None)
        return self.returncode

    def communicate(self, timeout=TIMEOUT):
        self.stdin.close()
        self.machine.wait_for(lambda: self.returncode is not None, timeout)
        return self.stdout.read(), self.stderr.read()


def make_initramfs(architecture, package, agent, folder):
    tree = folder / "initramfs"
    for name in ("bin", "modules"):
        (tree / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox", path=":".join(str(architecture.on_host(name)) for name in ("/bin", "/sbin"))), tree / "bin")
    shutil.copy(agent, tree / "agent")
    shutil.copy(PROGRAMS / "init", tree)
    for library in architecture.libraries_of(agent, tree / "bin/busybox"):
        execute("install", "-D", library, f"{tree}{architecture.in_guest(library)}")
    modules = {path.name.split(".")[0]: path for path in package.rglob("*.ko*")}
    for position, name in enumerate(MODULES):
        if path := modules.get(name):
            with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as module:
                (tree / f"modules/{position}-{name}.ko").write_bytes(module.read())
    execute("chmod", "-R", "a+rX", tree)
    execute("sh", "-c", "find . | busybox cpio -o -H newc -R 0:0 >../initramfs.cpio", cwd=tree)
    return folder / "initramfs.cpio"


def make_disk(folder):
    with open(folder / "disk", "wb") as disk:
        disk.truncate(1 << 30)
    return folder / "disk"


class Machine:
    """`package` is an unpacked kernel package, and `folder` is for the machine's own files."""

    def __init__(self, architecture, version, package, agent, folder):
        self.architecture, self.version, self.console = architecture, version, folder / "console.log"
        self.is_ready, self.processes, self.started, self.installed = False, {}, [], set()
        (kernel,) = package.glob("boot/vmlinuz-*")
        self.port, far_end = socket.socketpair()
        options = {
            # Emulated in parallel, processors can trip over the kernel's patching of its own code. Taking
            # turns is slow, so the second is off until a test needs it.
            "-accel": "tcg,thread=single",
            "-smp": "2",
            "-m": "1536",
            "-display": "none",
            "-serial": "stdio",
            "-kernel": kernel,
            "-initrd": make_initramfs(architecture, package, agent, folder),
            "-append": f"console={architecture.console} {KERNEL_OPTIONS}",
            "-drive": f"file={make_disk(folder)},format=raw,if=virtio,cache=unsafe,throttling.iops-read=1000",
            "-chardev": f"socket,id=agent,fd={far_end.fileno()}",
        }
        devices = ["-device", "virtio-serial-pci,max_ports=2", "-device", "virtserialport,chardev=agent,name=agent"]
        words = [architecture.emulator, *architecture.board, "-nodefaults", "-no-reboot", *(word for pair in options.items() for word in pair), *devices]
        with far_end, self.console.open("w") as log:
            self.emulator = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[far_end.fileno()])
        # The thread only empties the port, so that the guest never waits for a test.
        self.frames = queue.SimpleQueue()
        threading.Thread(target=self.queue_frames, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.emulator.kill()
        self.emulator.wait()

    def queue_frames(self):
        with self.port.makefile("rb") as port, contextlib.suppress(OSError, struct.error):
            while True:
                kind, pid, number, size = HEADER.unpack(port.read(HEADER.size))
                self.frames.put((kind, pid, number, port.read(size)))
        self.frames.put(None)

    def fail(self, what):
        raise AssertionError(f"Linux {self.version} {what}. Its console:\n{self.console.read_text(errors='replace')}")

    def send(self, kind, pid=0, number=0, body=b""):
        try:
            self.port.sendall(HEADER.pack(kind, pid, number, len(body)) + body)
        except OSError:
            self.fail("has stopped")

    def wait_for(self, condition, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while not condition():
            try:
                frame = self.frames.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                self.fail(f"gave no answer in {timeout} s")
            if frame is None:
                self.frames.put(None)
                self.fail("has stopped")
            self.handle(*frame)

    def handle(self, kind, pid, number, body):
        match kind:
            case Kind.READY:
                self.is_ready = True
            case Kind.STARTED:
                self.processes[pid] = Process(self, pid, number)
                self.started.append(self.processes[pid])
            case Kind.OUTPUT:
                self.processes[pid].stdout.receive(body)
            case Kind.ERRORS:
                self.processes[pid].stderr.receive(body)
            case Kind.EXITED:
                self.processes[pid].returncode = os.waitstatus_to_exitcode(number)

    def start(self, *words):
        self.wait_for(lambda: self.is_ready)
        known = len(self.started)
        self.send(Kind.START, body=b"".join(f"{word}\0".encode() for word in words))
        self.wait_for(lambda: len(self.started) > known)
        return self.started[-1]

    @contextlib.contextmanager
    def cleaning_up(self):
        """Ends every command that was started inside the block."""
        known = len(self.started)
        try:
            yield
        finally:
            while len(self.started) > known:
                process = self.started.pop()
                process.kill()
                process.stdin.close()
                process.wait()

    def execute(self, *words, status=0, input=b""):
        process = self.start(*words)
        process.stdin.buffer.write(input)
        stdout, stderr = process.communicate()
        self.started.remove(process)
        assert status in (None, process.returncode), f"{words}: {process.returncode}\n{stdout}{stderr}"
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def shell(self, script, **options):
        return self.execute("sh", "-ec", script, **options).stdout

    def install(self, *paths):
        """Copies files of the host, and the libraries that they need, to their places in the guest."""
        wanted = {Path(path) for path in paths} - self.installed
        if not wanted:
            return
        programs = [path for path in wanted if path.is_file() and (os.access(path, os.X_OK) or ".so" in path.suffixes)]
        wanted |= self.architecture.libraries_of(*programs) - self.installed
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True, format=tarfile.GNU_FORMAT) as files:
            for path in wanted:
                files.add(path, self.architecture.in_guest(path), filter=for_everyone)
        self.execute("tar", "-x", "-C", "/", input=archive.getvalue())
        self.installed |= wanted

    def install_system(self, *paths):
        """The same for files of Debian's packages, by their paths in the guest."""
        files = [self.architecture.on_host(path) for path in paths]
        if missing := [str(file) for file in files if not file.exists()]:
            pytest.skip(f"needs {' and '.join(missing)}")
        self.install(*files)


def for_everyone(member):
    """Whatever the host's umask was, a test may run a command as another user."""
    member.uid, member.gid, member.mode = 0, 0, 0o755
    return member
