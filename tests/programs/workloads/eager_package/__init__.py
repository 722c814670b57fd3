"""Loads its module, while another import statement is waiting for it."""

import eager_package.stated
