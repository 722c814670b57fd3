"""What differs between the guests: the emulator, the compiler, and where their system's files are."""

import dataclasses
import re
from pathlib import Path

from harness import BUILD, execute


@dataclasses.dataclass(frozen=True)
class Architecture:
    name: str  # as uname has it
    debian_name: str
    board: tuple
    console: str
    root: Path  # the folder of the host that stands for the guest's /
    tool_prefix: str = ""
    compiler_flags: tuple = ()
    ldd: tuple = ("ldd",)

    @property
    def emulator(self):
        return f"qemu-system-{self.name}"

    @property
    def libraries(self):
        return Path(f"/usr/lib/{self.name}-linux-gnu")

    def library(self, name):
        """The host's file for one of the guest's libraries. Debian 12 has a few of them outside /usr."""
        path = self.on_host(self.libraries / name)
        return path if path.exists() else self.on_host(Path("/lib", self.libraries.name, name))

    def on_host(self, path):
        """The host's file for a path of the guest's system."""
        return self.root / self.in_guest(path).relative_to("/")

    def in_guest(self, path):
        path = Path(path)
        return "/" / path.relative_to(self.root) if path.is_relative_to(self.root) else path

    def libraries_of(self, *files):
        listings = (execute(*self.ldd, file, status=None).stdout for file in files)
        return {self.on_host(path) for listing in listings for path in re.findall(r"(/\S+) \(0x", listing)}


SYSROOT = BUILD / "sysroot"  # scripts/test-arm64 makes it
ARCHITECTURES = {
    "x86-64": Architecture("x86_64", "amd64", board=(), console="ttyS0", root=Path("/")),
    "arm64": Architecture(
        "aarch64",
        "arm64",
        board=("-machine", "virt", "-cpu", "neoverse-n1"),
        console="ttyAMA0",
        root=SYSROOT,
        tool_prefix="aarch64-linux-gnu-",
        compiler_flags=(f"--sysroot={SYSROOT}", f"-idirafter{SYSROOT}/usr/include/aarch64-linux-gnu"),
        ldd=("qemu-aarch64", "-L", SYSROOT, SYSROOT / "lib/ld-linux-aarch64.so.1", "--list"),
    ),
}
