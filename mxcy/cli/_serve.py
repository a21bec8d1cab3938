"""Answer requests over HTTP, and take up each model that is saved in the folder."""

import argparse

from mxcy.cli._options import add_folder, context, given, whole_number
from mxcy.recommend import Policy, serve


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder(parser)
    add, size = parser.add_argument, whole_number(1, 10**9)
    add("--host", default="127.0.0.1", help="any but loopback needs a token in $MXCY_TOKEN (default: %(default)s)")
    add("--port", type=whole_number(0, 65535), default=8000, help="0 takes a free one (default: %(default)s)")
    add("--fallback", action="store_true", help="give unknown users the popular items, unless a request says not to")
    add("--max-k", type=size, metavar="N", help="the most items in an answer (default: %(default)s)")
    add("--max-body", type=size, metavar="BYTES", help="the size of the largest request (default: %(default)s)")
    add("--ctx", type=context, metavar="DEVICE", help="where to score: cpu, gpu or gpu:N (default: cpu)")
    parser.set_defaults(**Policy()._asdict())


def run(options: argparse.Namespace) -> None:
    policy = Policy(**given(options, Policy._fields))
    serve(options.folder, options.host, options.port, policy, options.ctx)
