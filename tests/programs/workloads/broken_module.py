"""Is found and compiled, and then fails to load."""


class Broken(Exception):
    pass


raise Broken
