"""A web server on loopback, for the tests of whatever downloads."""

import contextlib
import http.server
import os
import threading
from unittest import mock


@contextlib.contextmanager
def serving(files):
    """Serve {name: answer}, and give (address, list of the names asked for).

    An answer is bytes, a status, (bytes, claimed length), or a list of those for one request each.
    """
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(name := self.path[1:].partition("?")[0])
            answer = files.get(name, 404)
            answer = answer.pop(0) if isinstance(answer, list) else answer
            if isinstance(answer, int):
                self.send_error(answer)
                return
            body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
            self.send_response(200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server, mock.patch.dict(os.environ, no_proxy="127.0.0.1"):
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
            thread.join()
