"""The application that web.py describes, on the standard library's server. Usage: orders.py PORT"""

import collections
import json
import sys
from collections.abc import Callable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

recent: "collections.deque[object]" = collections.deque(maxlen=500)


class InvalidOrder(Exception):
    pass


class Unlogged(WSGIRequestHandler):
    def log_message(self, format: str, *arguments: Any) -> None:
        pass


def price(order: Any) -> object:
    lines = []
    for item in order["items"]:
        if item["quantity"] < 1:
            raise InvalidOrder(f"no quantity for {item['sku']}")
        lines.append({"sku": item["sku"].upper(), "cents": item["quantity"] * item["cents"], "tags": sorted(item["tags"])})
    invoice = {"customer": order["customer"], "lines": lines, "cents": sum(line["cents"] for line in lines)}
    recent.append(invoice)
    return invoice


def only_raise(count: int) -> object:
    for _ in range(count):
        try:
            raise InvalidOrder
        except InvalidOrder:
            pass
    return {}


def application(environment: Any, respond: Callable[..., object]) -> list[bytes]:
    body = json.loads(environment["wsgi.input"].read(int(environment["CONTENT_LENGTH"])))
    try:
        status, answer = "200 OK", only_raise(body) if environment["PATH_INFO"] == "/raise" else price(body)
    except InvalidOrder as error:
        status, answer = "422 Unprocessable Content", {"error": str(error)}
    respond(status, [("Content-Type", "application/json")])
    return [json.dumps(answer).encode()]


server = WSGIServer(("127.0.0.1", int(sys.argv[1])), Unlogged)
server.set_app(application)
server.serve_forever()
