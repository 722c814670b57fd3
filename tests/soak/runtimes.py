"""The targets, each on a private copy of every file that has its probes.

Those named no_notes are Debian's builds without their USDT notes, which only function probes can read.
Debian has no .NET, so that is a target only if HOOKLINE_RUNTIMES names one.
"""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from signal import SIGINT, SIGTERM

from harness.builds import AS_IS, NO_NOTES, STRIPPED, builds, debian_build
from harness.toolchains import compile_csharp, compile_go
from memory import EventSessions, ProbedFile

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(__file__).resolve().parent / "programs"
BUILD = Path(os.environ.get("HOOKLINE_BUILD", ROOT / "build")).resolve()
WORK = ["work 3", "work 40", "work 400"]  # a lane is asked for after 256 events
FLOOD = "flood 22000"  # more than the default maps, the ring and a lane's room for rows can hold


@dataclass
class Runtime:
    name: str
    command: list
    files: list
    step: str | None  # the name of the method whose calls it counts, if hookline can see calls
    environment: dict = field(default_factory=dict)
    has_lane: bool = False
    jobs: tuple = tuple(WORK)
    changes: tuple = ()  # jobs that change a process for life; it does one at most
    fatal_signals: tuple = (SIGTERM, SIGINT)
    needs_filter: bool = False  # for its calls to be counted
    is_streamed: bool = False  # it sends its events itself, a moment later
    log: Path | None = None  # its latest process's standard error
    alone: dict = field(default_factory=dict)  # for each job, its answer and what it fires

    def accounted(self, counts):
        """Those of these counts that are of events in its own account."""
        return {event: count for event, count in counts.items() if event in self.alone[WORK[0]][1]}


def execute(*words):
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def installed(name):
    return Path(shutil.which(name)).resolve()


def replace_with_copy(path, folder):
    """For a file that must stay where it is. The mount is seen only in the soak's namespace."""
    execute("mount", "--bind", shutil.copy(path, folder), path)
    return ProbedFile(path)


def compile_with_lane(source, program, *flags):
    library = [BUILD / "lib/libhookline.a", "-Wl,--undefined=hookline_module_loaded", "-lstdc++"]
    execute("gcc", "-O2", "-pthread", *flags, f"-I{ROOT}/probes/include", PROGRAMS / source, *library, "-o", program)
    return program


def c(folder):
    program = compile_with_lane("worker.c", folder / "worker")
    return Runtime("c", [program], [ProbedFile(program)], "step", has_lane=True, jobs=(*WORK, FLOOD, "fork"))


def confining(folder):
    program = compile_with_lane("shifty.c", folder / "confining", "-D_GNU_SOURCE")
    return Runtime("confining", [program], [ProbedFile(program)], "step", has_lane=True, changes=("forbid_clock", "forbid_system_calls"))


def moving(folder):
    program = compile_with_lane("shifty.c", folder / "moving", "-D_GNU_SOURCE", "-DMOVES_ITS_CODE")
    return Runtime("moving", [program], [ProbedFile(program)], "step", has_lane=True, changes=("move_by_mremap", "move_through_file"))


def lua(folder):
    program = Path(shutil.copy(BUILD / "bin/hookline-lua", folder))
    return Runtime("lua", [program, PROGRAMS / "worker.lua"], [ProbedFile(program)], "step", has_lane=True, fatal_signals=(SIGTERM,))


def without_notes(runtime, folder):
    """The private copies of the program, and of the file that has the runtime's code."""
    build = debian_build(runtime, NO_NOTES)
    return build.copy_of(build.program, folder), build.copy_of(build.probed_file, folder)


def python_with_bridge(name, program):
    (bridge,) = (Path(shutil.copy(built, program.parent)) for built in (BUILD / "python/module").glob("hookline.*.so"))
    # `run` would bring its own copy of the bridge, whose memory is not checked.
    environment = {"PYTHONPATH": str(program.parent), "HOOKLINE_PYTHON": "off"}
    files = [ProbedFile(program), ProbedFile(bridge)]
    return Runtime(name, [program, "-S", PROGRAMS / "worker.py"], files, "__main__.step", environment, True, (*WORK, "await"))


def python(folder):
    return python_with_bridge("python", Path(shutil.copy(Path("/usr/bin/python3").resolve(), folder)))


def python_no_notes(folder):
    program, _ = without_notes("cpython", folder)
    return python_with_bridge("python_no_notes", program)


def ruby(folder):
    library = Path(re.search(r"libruby\S+ => (\S+)", execute("ldd", installed("ruby")))[1]).resolve()
    return Runtime("ruby", [installed("ruby"), "--disable-gems", PROGRAMS / "worker.rb"], [replace_with_copy(library, folder)], "Object#step")


def ruby_no_notes(folder):
    program, library = without_notes("ruby", folder)
    environment = {"LD_LIBRARY_PATH": str(library.parent)}
    return Runtime("ruby_no_notes", [program, "--disable-gems", PROGRAMS / "worker.rb"], [ProbedFile(library)], None, environment)


def php(folder):
    program = Path(shutil.copy(installed("php"), folder))
    return Runtime("php", [program, "-n", PROGRAMS / "worker.php"], [ProbedFile(program)], "step", {"USE_ZEND_DTRACE": "1"})


def php_no_notes(folder):
    program, _ = without_notes("php", folder)
    return Runtime("php_no_notes", [program, "-n", PROGRAMS / "worker.php"], [ProbedFile(program)], None)


@functools.cache
def java_arguments(folder):
    execute("javac", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-XDstringConcat=inline", "-d", folder, PROGRAMS / "Worker.java")
    return ["-Xmx32m", "-XX:+UseSerialGC", "-XX:-UsePerfData", f"-XX:ErrorFile={folder}/crash.log", "-cp", folder, "Worker"]


def java(folder):
    library = replace_with_copy(installed("java").parents[1] / "lib/server/libjvm.so", folder)
    return Runtime("java", [installed("java"), "-XX:+DTraceMethodProbes", *java_arguments(folder)], [library], "Worker.step")


def java_no_notes(folder):
    program, library = without_notes("hotspot", folder)
    return Runtime("java_no_notes", [program, *java_arguments(folder)], [ProbedFile(library)], None)


def go(folder):
    program = compile_go(debian_build("go", STRIPPED).program, PROGRAMS / "worker.go", folder / "go", STRIPPED)
    return Runtime("go", [program], [ProbedFile(program)], "main.step", needs_filter=True)


def node(folder):
    build = debian_build("node", AS_IS)
    program, library = build.copy_of(build.program, folder), build.copy_of(build.probed_file, folder)
    environment = {"LD_LIBRARY_PATH": str(library.parent)}
    return Runtime("node", [program, "--expose-gc", PROGRAMS / "worker.js"], [ProbedFile(library)], None, environment)


def dotnet(folder):
    program = builds("dotnet")[-1].program
    command = [program, compile_csharp(program, PROGRAMS / "Worker.cs", folder / "dotnet")]
    return Runtime("dotnet", command, [EventSessions()], None, {"TMPDIR": str(folder)}, is_streamed=True)


MAKERS = {
    make.__name__: make
    for make in (c, confining, moving, lua, python, python_no_notes, ruby, ruby_no_notes, php, php_no_notes, java, java_no_notes, go, node, dotnet)
    if make is not dotnet or builds("dotnet")
}
