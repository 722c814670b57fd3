"""Loads its module by name, while an import statement is waiting for it."""

import importlib

importlib.import_module("other_package.named")
