"""On every build of PHP: files that come from opcache, and the requests of an FPM worker."""

import socket
import struct

from harness import start, wait_until
from harness.builds import builds, for_each
from harness.workloads import OPTIONS, Account, Php, Seen, totals

BEGIN_REQUEST, END_REQUEST, PARAMS, STDIN, STDOUT = 1, 3, 4, 5, 6  # FastCGI's records
RESPONDER = 1
HEADER = struct.Struct(">BBHHBx")
POOL = """
[global]
error_log = {folder}/fpm.log
[workload]
listen = {folder}/socket
pm = static
pm.max_children = 1
"""


def opcache_flags(build):
    # Opcache is part of the executable from PHP 8.5. It would leave out a file that was written a moment ago.
    settings = ["opcache.enable_cli=1", "opcache.file_update_protection=0"]
    if build.version < (8, 5):
        settings.append(f"zend_extension={next(build.prefix.glob('lib/php/**/opcache.so'), 'opcache')}")
    return [word for setting in settings for word in ("-d", setting)]


@for_each("subject", builds("php"))
def test_a_file_from_opcache_is_counted_like_one_that_is_compiled(hookline, public_folder, subject):
    workload = Php(subject, public_folder, *opcache_flags(subject))
    seen, account = workload.run(hookline)
    assert account.counts["cache_hits"] > 0
    workload.check(seen, account)


def request(address):
    """Has FPM run the workload once, and returns its account."""

    def record(kind, body=b""):
        return HEADER.pack(1, kind, 1, len(body), 0) + body

    parameters = {b"REQUEST_METHOD": b"GET", b"SCRIPT_FILENAME": bytes(Php.SCRIPT)}
    encoded = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value for name, value in parameters.items())
    with socket.socket(socket.AF_UNIX) as connection:
        wait_until(lambda: connection.connect_ex(str(address)) == 0)
        connection.sendall(record(BEGIN_REQUEST, struct.pack(">H6x", RESPONDER)) + record(PARAMS, encoded) + record(PARAMS) + record(STDIN))
        answer, output, kind = connection.makefile("rb"), b"", None
        while kind != END_REQUEST:
            _, kind, _, size, padding = HEADER.unpack(answer.read(HEADER.size))
            body = answer.read(size + padding)[:size]
            output += body if kind == STDOUT else b""
        answer.read()  # the worker closes the connection once it has cleaned up
    return Account(output.decode())


@for_each("subject", builds("fpm"))
def test_an_fpm_workers_requests_add_up_although_each_resets_its_counters(hookline, public_folder, tmp_path, subject):
    workload = Php(subject, public_folder)
    (settings := tmp_path / "fpm.conf").write_text(POOL.format(folder=tmp_path))
    flags = ["-n", *opcache_flags(subject), "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", settings]
    master = start(*subject.command(public_folder), *flags)
    try:
        request(tmp_path / "socket")
        attached = hookline.attach(master.pid, options=["--children", *OPTIONS])
        accounts = [request(tmp_path / "socket") for _ in range(3)]
        report = attached.report()
    finally:
        master.terminate()  # it would leave its worker behind if it were killed
        master.wait()

    total = accounts[0]
    total.counts = totals(item for account in accounts for item in account.counts.items())
    total.counts[f"class_load|{Php.SCRIPT}"], total.includes_start = len(accounts), False
    assert total.counts["cache_hits"] > 0
    workload.check(Seen.in_report(report, "php"), total)
