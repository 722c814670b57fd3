"""A WSGI application that makes garbage, and gunicorn's settings for it.

Each worker writes its own account of its collections to a file named by its PID.
"""
import gc
import json
import os
from pathlib import Path

# A worker inherits its parent's statistics, so nothing collects between the fork and their reading.
os.register_at_fork(before=gc.disable, after_in_parent=gc.enable)


def application(environ, start_response):
    for _ in range(2000):
        cycle = []
        cycle.append(cycle)
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]


def post_fork(server, worker):
    worker.inherited = gc.get_stats()
    gc.enable()


def worker_exit(server, worker):
    if os.getpid() != worker.pid:
        return
    gc.disable()
    pairs = list(zip(worker.inherited, gc.get_stats()))
    account = {f"generation {number}": new["collections"] - old["collections"] for number, (old, new) in enumerate(pairs)}
    account["collected"] = sum(new[key] - old[key] for old, new in pairs for key in ("collected", "uncollectable"))
    Path(f"{worker.pid}.account").write_text(json.dumps(account))
    os._exit(0)  # the interpreter would collect again as it ends
