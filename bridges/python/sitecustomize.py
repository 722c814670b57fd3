"""`hookline run` puts this folder first on sys.path, so that every Python under it starts here.

It gives way to the sitecustomize that it hides, and then loads the bridge if this interpreter needs
it. Any version may run it, Python 2 included. It imports nothing that is not loaded already.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)


def has_probes(path):
    # type: (str) -> bool
    with open(path, "rb", 0) as file:

        def number_at(offset, size):
            # type: (int, int) -> int
            return int.from_bytes(os.pread(file.fileno(), size, offset), sys.byteorder)

        # The header of the section that holds the names of the sections, in a 64-bit ELF file.
        names = number_at(0x28, 8) + 64 * number_at(0x3E, 2)
        size = min(number_at(names + 0x20, 8), 65536)
        return b".note.stapsdt\0" in os.pread(file.fileno(), size, number_at(names + 0x18, 8))


def interpreter_has_probes():
    # type: () -> bool
    try:
        with open("/proc/self/maps", "rb") as maps:
            for line in maps:
                if b"/libpython3." in line and b"/libpython3.so" not in line:
                    return has_probes(os.fsdecode(line[line.index(b"/") : -1]))
        return has_probes("/proc/self/exe")
    except (OSError, OverflowError):
        return False


def load_bridge():
    # type: () -> None
    reason = os.environ.get("HOOKLINE_PYTHON")
    if sys.hexversion < 0x030B0000 or reason == "off" or "hookline" in sys.modules:
        return
    if reason not in ("methods", "always") and interpreter_has_probes():
        return
    # A Python of another version passes over the module in this folder, and may have its own.
    external = sys.modules["_frozen_importlib_external"]
    spec = external.PathFinder.find_spec("hookline", [FOLDER] + sys.path)
    sys.path_importer_cache.pop(FOLDER, None)
    if spec is None or not isinstance(spec.loader, external.ExtensionFileLoader):
        return
    bridge = sys.modules["_frozen_importlib"].module_from_spec(spec)
    bridge._needs_watcher = reason == "methods"
    spec.loader.exec_module(bridge)
    sys.modules["hookline"] = bridge


def main():
    # type: () -> None
    others = [entry for entry in sys.path if entry != FOLDER]
    if others == sys.path:
        return
    sys.path[:] = others
    sys.path_importer_cache.pop(FOLDER, None)
    # Python 2 empties a module once nothing refers to it.
    this_module = sys.modules.pop(__name__)
    # An import statement would fire the interpreter's probe a second time.
    load = getattr(sys.modules.get("_frozen_importlib"), "_gcd_import", __import__)
    try:
        load(this_module.__name__)  # if there is no other, its ImportError tells `site` just that
    finally:
        try:
            load_bridge()
        except Exception:
            pass  # the streams are the program's, and the report says that the bridge is missing


main()
