"""Makes programs for Go and .NET, and finds what scripts/test has unpacked of Debian's Go and Node.js."""

import atexit
import functools
import json
import os
import shutil
from pathlib import Path

from harness import BUILD, execute

# A form of a Go program is these words, with underscores between. cgo links it with gcc.
GO_FLAGS = {"stripped": "-ldflags=-s -w", "pie": "-buildmode=pie"}


def unpacked(folder, path):
    """Outside Debian nothing is unpacked, and the system's own program stands in."""
    program = BUILD / folder / path
    found = program if program.exists() else shutil.which(program.name)
    assert found, f"{program.name} is not installed; scripts/test unpacks it"
    return Path(found).resolve()


def debian_go():
    return unpacked("go", "usr/lib/go-1.19/bin/go")


def debian_node():
    return unpacked("nodejs", "usr/bin/node")


def go_environment(**more):
    """The cache outlasts the tests, since newer versions compile the standard library first."""
    return {"GOCACHE": str(BUILD / "go-cache"), "GOPATH": str(BUILD / "go-path"), "GOTOOLCHAIN": "local", "GOFLAGS": "", "CC": "gcc", **more}


@functools.cache
def compile_go(go, source, folder, form="as_is", architecture=""):
    words = form.split("_")
    flags = [GO_FLAGS[word] for word in words if word in GO_FLAGS]
    if "cgo" in words:
        flags.append(f"-ldflags=-linkmode=external{' -s -w' if 'stripped' in words else ''}")
    folder.mkdir(exist_ok=True)
    output = folder / source.stem
    execute(go, "build", *flags, "-o", output, source, env=go_environment(CGO_ENABLED=str(int("cgo" in words)), GOARCH=architecture))
    return output


@functools.cache
def compile_csharp(dotnet, source, folder):
    """With the SDK's own compiler, since `dotnet build` would ask a package server."""
    home = dotnet.parent
    (references,) = home.glob("packs/Microsoft.NETCore.App.Ref/*/ref/net*")
    (compiler,) = home.glob("sdk/*/Roslyn/bincore/csc.dll")
    folder.mkdir(exist_ok=True)
    output = folder / f"{source.stem}.dll"
    libraries = [f"-r:{library}" for library in references.glob("*.dll")]
    execute(dotnet, compiler, "-nologo", "-optimize", f"-out:{output}", *libraries, source, env={"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
    options = {
        "framework": {"name": "Microsoft.NETCore.App", "version": f"{references.name.removeprefix('net')}.0"},
        "configProperties": {"System.Globalization.Invariant": True},
    }
    output.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    return output


def point_at_own_scripts(library, prefix):
    """Debian's libnode reads some scripts from a fixed folder. This gives a copy of it another, with a name as long."""
    fixed = b"/usr/share/nodejs/"
    link = f"/tmp/hl{os.urandom(5).hex()}"
    os.symlink(prefix / "share/nodejs", link)
    library.write_bytes(library.read_bytes().replace(fixed, f"{link}/".encode()))
    atexit.register(os.unlink, link)
