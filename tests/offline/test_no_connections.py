"""Nothing leaves the machine. Commands run in a network namespace that has only loopback, with every address traced."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys

import pytest

from retinaq.services.stack.programs import find_program
from tests.support.stack import RETINAQ

_ADDRESS = re.compile(r'sin6?_port=htons\((\d+)\), [^}]*?(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"')
# A lookup could also leave through the machine's name daemon. With these files it is a packet to loopback's port 53.
_SEAL = """set -e
ip link set lo up
echo 'nameserver 127.0.0.1' > resolv.conf && mount --bind resolv.conf /etc/resolv.conf
echo 'hosts: files dns' > nsswitch.conf && mount --bind nsswitch.conf /etc/nsswitch.conf
[ ! -d /run/nscd ] || mount -t tmpfs none /run/nscd
exec strace --follow-forks --seccomp-bpf --trace=connect,sendto,sendmsg,sendmmsg --string-limit=8 --output=trace "$@"
"""
_NAMESPACE = ["unshare", "--map-root-user", "--net", "--mount"]


@pytest.fixture
def attempts_of(tmp_path):
    """Runs a command, and gives each (address, port) that it tried beyond loopback, or for a DNS lookup."""
    if not all(map(shutil.which, ("unshare", "ip", "strace"))) or subprocess.run([*_NAMESPACE, "true"]).returncode:
        pytest.skip("needs Linux, strace, iproute2 and user namespaces")

    def run(*command):
        # The product must switch telemetry off by itself.
        plain = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
        sealed = [*_NAMESPACE, "sh", "-c", _SEAL, "sh", *command]
        done = subprocess.run(sealed, cwd=tmp_path, env=plain, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        tried = {(address, int(port)) for port, address in _ADDRESS.findall((tmp_path / "trace").read_text())}
        assert tried, "the trace shows no connection at all"
        return {
            (address, port) for address, port in tried if port == 53 or not ipaddress.ip_address(address).is_loopback
        }

    return run


def test_the_demo_calls_no_one(attempts_of, tmp_path):
    find_program("redis-server", "redis-server")  # their first installation does need the network
    find_program("minio", "minio-server")
    assert attempts_of(*RETINAQ, "screen", "--data-dir", "data", "--out", "results.csv") == set()
    assert (tmp_path / "results.csv").read_text().count(",graded,") >= 8


def test_a_child_that_calls_out_or_looks_up_a_name_is_caught(attempts_of):
    """The far end is the test's own, on an address that exists only inside the namespace."""
    stand_in = """if True:
        import socket
        with socket.create_server(("192.0.2.1", 8443)):
            socket.create_connection(("192.0.2.1", 8443)).close()
        try:
            socket.getaddrinfo("stand-in.invalid", 443)
        except socket.gaierror:
            pass
    """
    child = ["sh", "-c", 'ip address add 192.0.2.1/32 dev lo && "$@"; exit $?', "sh", sys.executable, "-c", stand_in]
    assert attempts_of(*child) == {("192.0.2.1", 8443), ("127.0.0.1", 53)}
