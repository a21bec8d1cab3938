"""The HTTP around the endpoints: who may ask, how much, and the counts for Prometheus."""

import contextlib
import contextvars
import hmac
import ipaddress
import json
import socket
import time
from collections.abc import Awaitable, Callable, Iterator

import prometheus_client as prometheus
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

import mxcy as mx
from mxcy.recommend import messages
from mxcy.recommend.messages import InputError, UnknownIdError, shown
from mxcy.recommend.serving.http.endpoints import ENDPOINTS, Endpoint, Policy, openapi
from mxcy.recommend.serving.http.watch import Watch, log

# Handing a request to a thread costs more than most requests do. So a short one is answered on the event loop, if the
# endpoint's last short one took little time.
SHORT_BYTES, QUICK_SECONDS = 2048, 0.002
BUCKETS = 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5
Handler = Callable[[Request], Awaitable[Response]]
_is_answering = contextvars.ContextVar("is_answering", default=False)


class Server:
    """Answers from the model of a `watch`. With a `token`, all but /health wants it."""

    def __init__(self, watch: Watch, policy: Policy, token: str | None = None) -> None:
        self._watch, self._policy, self._token = watch, policy, token
        self._quick: set[str] = set()
        registry = self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        self._seconds = prometheus.Histogram(
            "mxcy_request_seconds", "The time to answer.", ["path", "status"], buckets=BUCKETS, registry=registry
        )
        self._fallbacks = prometheus.Counter("mxcy_fallbacks", "Answers from popularity.", registry=registry)
        for name, attribute, text in (
            ("mxcy_model_loads", "loads", "Models that were taken up."),
            ("mxcy_model_load_failures", "failures", "Models that were refused as damaged."),
            ("mxcy_model_loaded_timestamp_seconds", "loaded_at", "When the present model was taken up."),
        ):
            prometheus.Gauge(name, text, registry=registry).set_function(lambda key=attribute: getattr(watch, key))  # type: ignore[misc]
        routes = [Route(path, self._guarded(path, self._post), methods=["POST"]) for path in ENDPOINTS]
        routes += [Route("/health", self._health), Route("/metrics", self._guarded("/metrics", self._metrics))]
        routes += [Route("/openapi.json", self._guarded("/openapi.json", self._description))]
        self.application = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})

    def run(self, listener: socket.socket) -> None:
        """Answer until a signal comes, and then finish the requests that have begun."""
        options = uvicorn.Config(
            self.application,
            # httptools is quicker, but only h11 limits the size of headers, which come before the token is checked.
            http="h11" if self._token else "auto",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
        with self._watch.looking(), _without_warnings():
            uvicorn.Server(options).run([listener])

    def _guarded(self, path: str, handler: Handler) -> Handler:
        async def guarded(request: Request) -> Response:
            start = time.perf_counter()
            try:
                response = self._refusal(request) or await handler(request)
            except InputError as error:
                response = _error(404 if isinstance(error, UnknownIdError) else 400, str(error))
            except ClientDisconnect:
                response = _error(400, "The body was cut off.")
            except Exception:
                log.exception(f"A request to {path} failed.")
                response = _error(500, "The server failed. Its log has the cause.")
            self._seconds.labels(path, response.status_code).observe(time.perf_counter() - start)
            return response

        return guarded

    def _refusal(self, request: Request) -> Response | None:
        if self._token:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self._token.encode()):
                return None
            return _error(401, "The bearer token is missing or wrong.", {"WWW-Authenticate": "Bearer"})
        # A web page can point a name of its own at loopback, and would then read the answers.
        host = request.headers.get("host", "localhost")
        if is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
            return None
        return _error(403, f"Without a token, this server answers only as localhost, not as {shown(host)}.")

    async def _post(self, request: Request) -> Response:
        body, path = bytearray(), request.scope["path"]
        async for piece in request.stream():
            body += piece
            if len(body) > self._policy.max_body:
                limit = f"{self._policy.max_body:,} bytes"
                return _error(413, f"The body is past this server's limit of {limit}, which --max-body sets.")
        if len(body) > SHORT_BYTES:
            return await run_in_threadpool(self._answer, ENDPOINTS[path], body)
        return self._timed(path, body) if path in self._quick else await run_in_threadpool(self._timed, path, body)

    def _timed(self, path: str, body: bytearray) -> Response:
        # On a busy machine, the time on the clock would send all requests to threads, which is more work still.
        start = time.thread_time()
        response = self._answer(ENDPOINTS[path], body)
        (self._quick.add if time.thread_time() - start < QUICK_SECONDS else self._quick.discard)(path)
        return response

    def _answer(self, endpoint: Endpoint, body: bytearray) -> Response:
        try:
            request = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The body is not valid JSON: {error}.") from None
        _is_answering.set(True)
        try:
            answer = endpoint.answer(self._watch.model, endpoint.checked(request), self._policy)
        except (OverflowError, RecursionError, UnicodeError) as error:
            raise InputError(f"The request has a value that cannot be used: {error}.") from None
        if answer.get("fallback"):
            self._fallbacks.inc()
        return JSONResponse(answer)

    async def _health(self, request: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def _metrics(self, request: Request) -> Response:
        return Response(prometheus.generate_latest(self._registry), media_type=prometheus.CONTENT_TYPE_LATEST)

    async def _description(self, request: Request) -> Response:
        return JSONResponse(openapi(mx.base.__version__, self._policy, bool(self._token)))


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine."""
    if host.lower() in ("localhost", "127.0.0.1"):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def listen(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Connections inherit this. Without it, each answer's body would wait for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextlib.contextmanager
def _without_warnings() -> Iterator[None]:
    """A model warns of each unknown id, and clients must not be able to fill the log."""

    def is_kept(record: object) -> bool:
        return not _is_answering.get()

    messages.log.addFilter(is_kept)
    try:
        yield
    finally:
        messages.log.removeFilter(is_kept)


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps({"error": message}), status, headers, "application/json")


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    advice = "GET /openapi.json lists the paths and their methods"
    return _error(error.status_code, f"{error.detail}. {advice}.", dict(error.headers or {}))
