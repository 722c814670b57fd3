"""Debian's Tomcat, gunicorn, puma and PHP-FPM, each with the application of programs/planted."""

import re
import socket
import struct

import pytest

from harness import BUILD, PYTHON, TIMEOUT, execute, need, start
from harness.planted import SOURCES
from harness.serving import OPENER

TOMCAT = """<Server port="-1"><Service name="s"><Connector address="127.0.0.1" port="0"/>
<Engine name="e" defaultHost="h"><Host name="h" appBase="webapps" autoDeploy="false"/></Engine></Service></Server>"""


def unpacked(pattern):
    return next((BUILD / "servers").glob(pattern), None) or pytest.skip("scripts/test unpacks Debian's servers in build/servers")


def first_match(lines, pattern):
    return next(found for line in lines if (found := re.search(pattern, line)))


class WebServer:
    """Call it with a verb and an amount of harness.planted."""

    def __init__(self, process, port):
        self.process, self.pid, self.port = process, process.pid, port

    def __call__(self, verb, amount=0):
        assert OPENER.open(f"http://127.0.0.1:{self.port}/?{verb}-{amount}", timeout=TIMEOUT).read() == b"done"


def tomcat(folder, through, options=("-XX:+UseSerialGC", "-Xmx512m")):
    need("java", "javac")
    home, classes = unpacked("usr/share/tomcat10"), folder / "webapps/ROOT/WEB-INF/classes"
    classes.mkdir(parents=True)
    execute("javac", "-J-XX:TieredStopAtLevel=1", "-cp", home / "lib/servlet-api.jar", "-d", classes, *SOURCES.glob("*.java"))
    (folder / "conf").mkdir()
    (folder / "conf/server.xml").write_text(TOMCAT)
    (folder / "conf/catalina.properties").write_text(f'common.loader="{home}/lib/*.jar"\ntomcat.util.scan.StandardJarScanFilter.jarsToSkip=*.jar\n')
    process = start(*through, "env", f"CATALINA_BASE={folder}", f"JAVA_OPTS={' '.join(options)}", home / "bin/catalina.sh", "run")
    return WebServer(process, first_match(process.stderr, r"Starting ProtocolHandler .*-(\d+)\"")[1])


def gunicorn(folder, through):
    pytest.importorskip("gunicorn")
    process = start(*through, PYTHON, "-B", "-m", "gunicorn", "--bind=127.0.0.1:0", "--pythonpath", SOURCES, "planted:application", cwd=folder)
    return WebServer(process, first_match(process.stderr, r"Listening at: \S+:(\d+)")[1])


def puma(folder, through):
    need("ruby")
    (folder / "puma.rb").write_text(f"require '{SOURCES}/planted'\napp Planted\nbind 'tcp://127.0.0.1:0'\n$stdout.sync = true\n")
    process = start(*through, "env", f"GEM_PATH={unpacked('usr/lib/*/rubygems-integration/*')}", "ruby", unpacked("usr/bin/puma"), "-C", "puma.rb", cwd=folder)
    return WebServer(process, first_match(process.stdout, r"Listening on \S+:(\d+)")[1])


def fast_cgi(address, **variables):
    """Returns what the script printed, inside FastCGI's records."""

    def record(kind, body=b""):
        return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body

    pairs = b"".join(struct.pack(">II", 1 << 31 | len(name), 1 << 31 | len(value)) + f"{name}{value}".encode() for name, value in variables.items())
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(address))
        connection.sendall(record(1, struct.pack(">H6x", 1)) + record(4, pairs) + record(4) + record(5))
        return connection.makefile("rb").read()


class Fpm:
    def __init__(self, folder, through):
        self.address = folder / "socket"
        (folder / "fpm.conf").write_text(f"[global]\nerror_log = /dev/stderr\n[shop]\nlisten = {self.address}\npm = static\npm.max_children = 1\n")
        self.process = start(*through, unpacked("usr/sbin/php-fpm*"), "-n", "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", folder / "fpm.conf")
        self.pid = self.process.pid
        first_match(self.process.stderr, "ready to handle connections")

    def __call__(self, verb, amount=0):
        assert b"done" in fast_cgi(self.address, SCRIPT_FILENAME=f"{SOURCES}/planted.php", REQUEST_METHOD="GET", QUERY_STRING=f"{verb}-{amount}")
