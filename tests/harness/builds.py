"""The builds of the seven runtimes on which the tests run.

By default these are Debian's, each as it is and without any USDT notes. Debian has no .NET.
HOOKLINE_RUNTIMES names other builds in their place, which are tested as they are and stripped. The
forms of a Go build are ways to link a program with it. The variable is a list with colons.
Each item is a conda-forge environment, or a folder of them, with a name such as `ruby-3.4`.
"""

import dataclasses
import functools
import os
import re
import shutil
from pathlib import Path

import pytest

from harness import PYTHON, execute, need
from harness.toolchains import debian_go, debian_node, point_at_own_scripts

# By conda-forge's package, with where it has the program.
PACKAGES = {
    "openjdk": ("hotspot", "bin/java"),
    "python": ("cpython", "bin/python"),
    "ruby": ("ruby", "bin/ruby"),
    "php": ("php", "bin/php"),
    "go": ("go", "bin/go"),
    "nodejs": ("node", "bin/node"),
    "dotnet-sdk": ("dotnet", "lib/dotnet/dotnet"),
}
RUNTIMES = [runtime for runtime, _ in PACKAGES.values()]
AS_IS, NO_NOTES, STRIPPED = "as_is", "no_notes", "stripped"
GO_FORMS = [AS_IS, STRIPPED, "pie", "cgo", "cgo_pie_stripped"]
REMOVED_SECTIONS = {AS_IS: [], NO_NOTES: [".note.stapsdt"], STRIPPED: [".note.stapsdt", ".symtab"]}


@dataclasses.dataclass(frozen=True)
class Build:
    name: str
    runtime: str
    version: tuple
    prefix: Path  # the folder that holds all of its files
    program: Path
    form: str = AS_IS

    def __str__(self):
        return f"{self.runtime}-{self.name}-{self.form}"

    @property
    def probed_file(self):
        """The executable or library that has the runtime's code."""
        if self.runtime == "hotspot":
            home = self.program.parents[1]
            return next(file for pattern in ("lib/server/libjvm.so", "jre/lib/*/server/libjvm.so") for file in home.glob(pattern))
        if self.is_unpacked_node:
            return next(self.prefix.glob("lib/*/libnode.so.*"))
        # ldd cannot read a program that is linked with musl.
        loader = re.search(r"interpreter: (\S+)\]", execute("readelf", "--segments", self.program).stdout)[1]
        library = re.search(r"(/\S+/lib(?:ruby|python|node)\S+) \(0x", execute(loader, "--list", self.program).stdout)
        return Path(library[1]).resolve() if library else self.program

    @property
    def is_free_threaded(self):
        return "freethreading" in self.name

    @property
    def is_unpacked_node(self):
        return self.runtime == "node" and self.prefix.parent.name == "nodejs"

    def command(self, folder, private=False):
        """The words that start it. If it is altered or `private`, that is a copy inside `folder`."""
        # The machine's own node is never probed.
        if self.runtime == "dotnet" or (self.form == AS_IS and not private and self.runtime != "node"):
            return [self.program]
        program = self.copy_of(self.program, folder)
        if self.runtime in ("ruby", "node"):  # Debian's look for their library in the system's folders
            return ["env", f"LD_LIBRARY_PATH={self.copy_of(self.probed_file, folder).parent}", program]
        return [program]

    def copy_of(self, file, folder):
        return private_copy(self, folder) / file.relative_to(self.prefix)


def sections_of(file):
    return set(re.findall(r"\] (\.\S+)", execute("readelf", "--sections", "--wide", file).stdout))


def mirror(original, target, copied):
    """Copies the files in `copied`, and stands in for everything else with symbolic links."""
    target.mkdir()
    on_the_way = {folder for file in copied for folder in file.parents}
    for entry in original.iterdir():
        if entry in copied:
            shutil.copy(entry, target)
        elif entry in on_the_way:
            mirror(entry, target / entry.name, copied)
        else:
            # A library's other names must lead to the copy.
            is_alias = entry.is_symlink() and "/" not in os.readlink(entry)
            (target / entry.name).symlink_to(os.readlink(entry) if is_alias else entry)


@functools.cache
def private_copy(build, folder):
    """A prefix whose probed file no other process maps. A hard link would be the same file to the kernel."""
    need("objcopy", "readelf")
    prefix, probed = folder / str(build), build.probed_file
    # Java's launcher finds the rest of the JDK by the path of its library.
    launcher = build.program.parents[1].glob("**/libjli.so") if build.runtime == "hotspot" else []
    mirror(build.prefix, prefix, {build.program, probed, *(file.resolve() for file in launcher)})
    copy = prefix / probed.relative_to(build.prefix)
    if build.form != AS_IS:
        execute("objcopy", "--remove-section=.note.stapsdt", *(["--strip-all"] if build.form == STRIPPED else []), copy)
    if build.is_unpacked_node:
        point_at_own_scripts(copy, build.prefix)
    assert not copy.samefile(probed) and sections_of(copy).isdisjoint(REMOVED_SECTIONS[build.form])
    return prefix


def version_in(text):
    return tuple(map(int, re.search(r"\d+(\.\d+)+", text)[0].split(".")))


def debian_builds():
    for runtime, name in {"hotspot": "java", "cpython": PYTHON, "ruby": "ruby", "php": "php"}.items():
        assert shutil.which(name), f"{name} is not installed; scripts/test installs it"
        program = Path(shutil.which(name)).resolve()
        build = Build("debian", runtime, version_in(execute(program, "--version").stdout), program.parents[1], program)
        yield from (build, dataclasses.replace(build, form=NO_NOTES))
    go, node = debian_go(), debian_node()
    yield from (Build("debian", "go", version_in(execute(go, "version").stdout), go.parents[1], go, form) for form in GO_FORMS)
    libraries = {"LD_LIBRARY_PATH": ":".join(map(str, node.parents[1].glob("lib/*-linux-gnu")))}
    yield Build("debian", "node", version_in(execute(node, "--version", env=libraries).stdout), node.parents[1], node)


def debian_build(runtime, form):
    (build,) = (build for build in debian_builds() if (build.runtime, build.form) == (runtime, form))
    return build


def builds_in(prefix):
    """Those of one environment, or of Debian's FPM, which scripts/test-runtimes unpacks beside them."""
    for program in prefix.glob("usr/sbin/php-fpm*"):
        build = Build(prefix.name, "fpm", version_in(program.name), prefix, program)
        yield from (build, dataclasses.replace(build, form=NO_NOTES))
    for package, (runtime, path) in PACKAGES.items():
        for record in prefix.glob(f"conda-meta/{package}-[0-9]*.json") if prefix.name.startswith(f"{package}-") else []:
            build = Build(prefix.name.removeprefix(f"{package}-"), runtime, version_in(record.name), prefix, (prefix / path).resolve())
            yield from (dataclasses.replace(build, form=form) for form in forms_of(build))


def forms_of(build):
    if build.runtime in ("go", "dotnet"):
        return GO_FORMS if build.runtime == "go" else [AS_IS]
    return [AS_IS, NO_NOTES, STRIPPED] if ".note.stapsdt" in sections_of(build.probed_file) else [AS_IS, STRIPPED]


@functools.cache
def all_builds():
    named = [Path(item).resolve() for item in os.environ.get("HOOKLINE_RUNTIMES", "").split(":") if item]
    if not named:
        return list(debian_builds())
    found = []
    for folder in named:
        inside = list(builds_in(folder)) or [build for prefix in sorted(folder.glob("*/")) for build in builds_in(prefix)]
        assert inside, f"HOOKLINE_RUNTIMES names {folder}, which has no environment such as ruby-3.4"
        found += inside
    return sorted(found, key=lambda build: build.version)


def builds(*runtimes):
    """Oldest first. A build's most altered form comes last. The runtime "fpm" is PHP's FPM."""
    return [build for runtime in runtimes or RUNTIMES for build in all_builds() if build.runtime == runtime]


def for_each(name, values, **options):
    """Like pytest's parametrize, but with no values there is no test, where pytest would skip one."""

    def decorate(test):
        test.__test__ = bool(values)
        return pytest.mark.parametrize(name, values, ids=str, **options)(test)

    return decorate
