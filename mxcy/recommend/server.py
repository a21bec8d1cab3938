"""A model's folder as an HTTP service."""

import functools
import os
import re
from pathlib import Path

import mxcy as mx
from mxcy.base import import_extra
from mxcy.recommend.messages import InputError, log
from mxcy.recommend.models.loading import load
from mxcy.recommend.serving.http.endpoints import Policy
from mxcy.recommend.serving.http.watch import Watch
from mxcy.recommend.storage import StrPath

TOKEN = "MXCY_TOKEN"


def serve(
    folder: StrPath,
    host: str = "127.0.0.1",
    port: int = 8000,
    policy: Policy | None = None,
    ctx: mx.Context | None = None,
) -> None:
    """Answer requests until the process is stopped, and take up each model that is saved in the folder.

    Any `host` but loopback needs a bearer token in the variable MXCY_TOKEN.
    """
    try:
        for name in "starlette", "uvicorn", "prometheus_client":
            import_extra(name, "serve")
    except ImportError as error:
        raise InputError(str(error)) from None
    from mxcy.recommend.serving.http.server import Server, is_loopback, listen

    token = os.environ.get(TOKEN, "").strip()
    if not (token or is_loopback(host)):
        raise InputError(f"Other machines could reach {host!r}. Put a bearer token in the variable {TOKEN}.")
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError(f"{TOKEN} goes in a header, so it may have only ASCII letters, digits and punctuation.")
    watch = Watch(Path(folder), functools.partial(load, ctx=ctx))
    with listen(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        log.info(f"Serving {watch.model.name} at http://{address}:{listener.getsockname()[1]}")
        Server(watch, policy or Policy(), token).run(listener)
