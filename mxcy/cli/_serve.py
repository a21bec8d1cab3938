"""Answer requests over HTTP, and take up each model that is saved in the folder."""

import argparse
import os
import re

from mxcy.base import import_extra
from mxcy.cli._options import add_folder, context, given, whole_number
from mxcy.cli._output import log
from mxcy.recommend import InputError
from mxcy.recommend.serving.http.endpoints import Policy
from mxcy.recommend.serving.http.watch import Watch

TOKEN = "MXCY_TOKEN"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add, size = parser.add_argument, whole_number(1, 10**9)
    add("--host", default="127.0.0.1", help=f"any but loopback needs a token in ${TOKEN} (default: %(default)s)")
    add("--port", type=whole_number(0, 65535), default=8000, help="0 takes a free one (default: %(default)s)")
    add("--fallback", action="store_true", help="give unknown users the popular items, unless a request says not to")
    add("--max-k", type=size, metavar="N", help="the most items in an answer (default: %(default)s)")
    add("--max-body", type=size, metavar="BYTES", help="the size of the largest request (default: %(default)s)")
    add("--ctx", type=context, metavar="DEVICE", help="where to score: cpu, gpu or gpu:N (default: cpu)")
    parser.set_defaults(**Policy()._asdict())


def run(options: argparse.Namespace) -> None:
    try:
        for name in "starlette", "uvicorn", "prometheus_client":
            import_extra(name, "serve")
    except ImportError as error:
        raise InputError(str(error)) from None
    from mxcy.recommend.serving.http.server import Server, is_loopback, listen

    token = os.environ.get(TOKEN, "").strip()
    if not (token or is_loopback(options.host)):
        raise InputError(f"Other machines could reach {options.host!r}. Put a bearer token in the variable {TOKEN}.")
    if not re.fullmatch(r"[!-~]*", token):
        raise InputError(f"{TOKEN} goes in a header, so it may have only ASCII letters, digits and punctuation.")
    watch = Watch(options.folder, **given(options, ["ctx"]))
    with listen(options.host, options.port) as listener:
        host = f"[{options.host}]" if ":" in options.host else options.host
        log.info(f"Serving {watch.model.name} at http://{host}:{listener.getsockname()[1]}")
        Server(watch, Policy(**given(options, Policy._fields)), token).run(listener)
