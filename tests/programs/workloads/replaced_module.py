"""Makes way for a second load of its own name, as a shim does. So it is loaded twice."""

import sys

import __main__

if f"class_load|{__name__}" not in __main__.noted:
    __main__.note(f"class_load|{__name__}")
    del sys.modules[__name__]
    import replaced_module
