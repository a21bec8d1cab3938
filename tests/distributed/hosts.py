"""Hosts that are namespaces of this machine, joined by a switch of their own and to nothing else.

Each has its own address, name, shared memory and temporary folder. As a program, this file stands in for ssh.
"""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

# The range is reserved for documentation. These namespaces have no route beyond it.
NETWORK = "192.0.2"
LINK = "link0"


class UnavailableError(Exception):
    """This machine does not let the tests make hosts."""


class Hosts(contextlib.ExitStack):
    """Leaving the block kills all that runs on the hosts."""

    def __init__(self, count, folder):
        super().__init__()
        self.addresses, self._folder = [f"{NETWORK}.{1 + host}" for host in range(count)], Path(folder)
        self._as_root = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self._holders = []

    def __enter__(self):
        if not all(map(shutil.which, ["unshare", "nsenter", "ip", "tc"])):
            raise UnavailableError("unshare, nsenter, ip and tc are needed")
        with contextlib.ExitStack() as on_error:
            on_error.push(self)
            self._switch = self._hold(["unshare", "--net", *(["--map-root-user"] if self._as_root else [])])
            self._on_switch("ip link add name switch type bridge && ip link set switch up")
            for host, address in enumerate(self.addresses):
                self._add(host, address)
            # The launcher runs on a host, and so is in the users' namespace already, which it cannot enter again.
            commands = {
                address: [word for word in self.on(host) if word not in self._as_root]
                for host, address in enumerate(self.addresses)
            }
            self.ssh = self._folder / "ssh"
            self.ssh.write_text(
                f'#!/bin/sh\nexec {shlex.join([sys.executable, __file__, json.dumps(commands)])} "$@"\n'
            )
            self.ssh.chmod(0o700)
            on_error.pop_all()
        return self

    def _hold(self, command):
        """Start a process that keeps new namespaces alive, and return its id."""
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        holder = self.enter_context(subprocess.Popen([*command, "sh", "-c", "echo; exec cat"], text=True, **pipes))
        if not holder.stdout.readline():
            raise UnavailableError(holder.stderr.read())
        return holder.pid

    def _enter(self, holder, *kinds):
        return ["nsenter", f"--target={holder}", *self._as_root, "--net", *kinds]

    def _run(self, prefix, script):
        if (done := subprocess.run([*prefix, "sh", "-c", script], capture_output=True, text=True)).returncode:
            raise UnavailableError(done.stderr)

    def _on_switch(self, script):
        self._run(self._enter(self._switch), script)

    def _add(self, host, address):
        self._holders.append(self._hold([*self._enter(self._switch), "unshare", "--net", "--uts", "--ipc", "--mount"]))
        self.callback(self._kill, host)
        self.temporary(host).mkdir()
        self._on_switch(
            f"ip link add name port{host} type veth peer name {LINK} netns {self._holders[host]} && "
            f"ip link set port{host} master switch up"
        )
        self._run(
            self.on(host),
            f"ip link set lo up && ip address add {address}/24 dev {LINK} && ip link set {LINK} up && "
            f"hostname host{host} && mount -t tmpfs tmpfs /dev/shm",
        )

    def _kill(self, host):
        for process in self.processes(host):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)

    def temporary(self, host):
        return self._folder / f"tmp{host}"

    def on(self, host):
        """Return what starts a command on a host."""
        entering = self._enter(self._holders[host], "--uts", "--ipc", "--mount", f"--wd={os.getcwd()}")
        return [*entering, "env", f"TMPDIR={self.temporary(host)}"]

    def processes(self, host):
        """Return the ids of all that was started on a host, and still runs."""
        holder, found = self._holders[host], []
        network = os.readlink(f"/proc/{holder}/ns/net")
        assert network != os.readlink("/proc/self/ns/net")
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/net") == network and int(entry.name) != holder:
                    found.append(int(entry.name))
        return found

    def slow_down(self, host, rate):
        """Limit a host's link in both directions, to a rate such as "1mbit"."""
        limit = f"root tbf rate {rate} burst 4kb latency 1s"
        self._on_switch(f"tc qdisc replace dev port{host} {limit}")
        self._run(self.on(host), f"tc qdisc replace dev {LINK} {limit}")

    def cut(self, host):
        """Drop all packets to and from a host, with no sign to either side."""
        self._on_switch(f"ip link set port{host} nomaster")

    def mend(self, host):
        self._on_switch(f"ip link set port{host} master switch")

    def bytes_from(self, host):
        return bytes_on_the_link(self._holders[host])


def bytes_on_the_link(process="self"):
    """Return how much the host of a process has sent, with the headers of all protocols."""
    lines = Path(f"/proc/{process}/net/dev").read_text().splitlines()
    return next(int(line.split(":")[1].split()[8]) for line in lines if line.strip().startswith(f"{LINK}:"))


if __name__ == "__main__":
    # Like ssh, it ignores options, and a signal to it does not reach the far side.
    _, commands, *arguments = sys.argv
    address, *words = arguments[next(at for at, word in enumerate(arguments) if not word.startswith("-")) :]
    sys.exit(subprocess.call([*json.loads(commands)[address], "sh", "-c", " ".join(words)], start_new_session=True))
