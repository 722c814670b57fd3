"""Takes at least 0.2 s to import, and imports another module on the way."""

import keyword
import time

time.sleep(0.2)
