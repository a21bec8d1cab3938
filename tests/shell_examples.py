"""Running the `mxcy` and `curl` lines of the manual's shell blocks."""

import atexit
import re
import shlex
import subprocess
import sys

import httpx

from mxcy.cli import main

DOCUMENTED_ADDRESS = "http://127.0.0.1:8000"


class Shell:
    """Commands run in this process. A server gets a process of its own and a free port, to which `curl` then goes."""

    address = None

    def run(self, block):
        for line in block.replace("\\\n", " ").splitlines():
            match shlex.split(line, comments=True):
                case ["mxcy", "serve", *arguments]:
                    self.serve(arguments)
                case ["mxcy", *arguments]:
                    assert main(arguments) == 0, line
                case ["python", "-c", program]:
                    exec(program, {})
                case ["curl", url, *options]:
                    self.request(url, dict(zip(options[::2], options[1::2])))
                case words:
                    assert words[:1] in ([], ["pip"], ["make"]), f"This line would not be run: {line}"

    def serve(self, arguments):
        command = [sys.executable, "-m", "mxcy", "serve", *arguments, "--port", "0"]
        server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        atexit.register(server.communicate)
        atexit.register(server.terminate)
        self.address = next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))

    def request(self, url, options):
        assert url.startswith(DOCUMENTED_ADDRESS) and options.keys() <= {"--json"}
        method, body = ("POST", options["--json"]) if options else ("GET", None)
        url, headers = self.address + url.removeprefix(DOCUMENTED_ADDRESS), {"content-type": "application/json"}
        answer = httpx.request(method, url, content=body, headers=headers, trust_env=False, timeout=60)
        print(answer.raise_for_status().text)
