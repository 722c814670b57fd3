"""`hookline run` puts this folder first on sys.path, so that every Python under it starts here.

It gives way to the sitecustomize that it hides, and then loads the bridge if this interpreter can
have it. Any version may run it, Python 2 included. It imports nothing that is not loaded already.
"""

import os
import sys

FOLDER = os.path.dirname(__file__)


def load_bridge():
    # type: () -> None
    reason = os.environ.get("HOOKLINE_PYTHON")
    if sys.hexversion < 0x030B0000 or reason == "off" or "hookline" in sys.modules:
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
