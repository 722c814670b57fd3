"""Does a piece of work under cProfile in one fork, plainly in a second, and not at all in a third.

All start from the same state. Prints cProfile's counts, and then the PIDs of the other two.
"""
import ast
import asyncio
import cProfile
import collections
import difflib
import gc
import io
import json
import os
import sys
import tokenize

SOURCE = open(json.scanner.__file__).read()


class Sequence:
    def __getitem__(self, index):
        return [1][index]


def numbers():
    try:
        yield from range(5)
    finally:
        len("closed")


async def worker(number):
    await asyncio.sleep(0)
    return number


def work():
    list(tokenize.generate_tokens(io.StringIO(SOURCE).readline))
    rewritten = ast.unparse(ast.parse(SOURCE))
    list(difflib.ndiff(SOURCE.splitlines()[:40], rewritten.splitlines()[:25]))

    sum(Sequence()[0] for _ in range(500))
    for finish in (list, lambda rest: rest.close(), lambda rest: rest.throw(KeyError)):
        generator = numbers()
        next(generator)
        try:
            finish(generator)
        except KeyError:
            {}.fromkeys("a")
    for coroutine in map(worker, range(7)):
        try:
            while True:
                coroutine.send(None)
        except StopIteration:
            pass


def name_of(code, modules):
    if not isinstance(code, str):
        return f"{modules.get(code.co_filename, '?')}.{code.co_qualname}"
    words = code.strip("<>").replace("'", "").split()
    if words[0] == "built-in":  # <built-in method builtins.len>, or with no module for a class method
        return words[2] if "." in words[2] else f"?.{words[2]}"
    return f"{'' if '.' in words[3] else 'builtins.'}{words[3]}.{words[1]}"  # <method 'append' of 'list' objects>


def under_cprofile():
    profile = cProfile.Profile()
    profile.runcall(work)
    modules = {getattr(module, "__file__", ""): module.__name__ for module in sys.modules.values()}
    counts = collections.Counter()
    for entry in profile.getstats():
        counts[name_of(entry.code, modules)] += entry.callcount
    del counts["_lsprof.Profiler.disable"]
    return counts


def nothing():
    pass


gc.disable()
for task in (under_cprofile, work, nothing):
    child = os.fork()
    if child == 0:
        if counts := task():
            print(json.dumps(counts), flush=True)
        os._exit(0)
    os.wait()
    if task is not under_cprofile:
        print(child, flush=True)
