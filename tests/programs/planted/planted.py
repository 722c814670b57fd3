"""Obeys the commands of tests/harness/planted.py: one to a line, or as a WSGI application at /?VERB-AMOUNT."""

import gc
import sys

kept, cache = [], []


def obey(verb, amount):
    if verb == "collect":
        gc.collect()
    for count in range(amount * 1000):
        if verb == "fill":
            kept.append([[]])
        if verb == "leak":
            kept.append(b"%1000d" % count)
        if verb == "serve":
            cache.append([b"%1000d" % count])
    del cache[:-20_000]


def application(environment, respond):
    verb, amount = environment["QUERY_STRING"].split("-")
    obey(verb, int(amount))
    respond("200 OK", [])
    return [b"done"]


if __name__ == "__main__":
    for line in sys.stdin:
        obey(line.split()[0], int(line.split()[1]))
        print("done", flush=True)
