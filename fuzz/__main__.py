"""`python -m fuzz TARGET` searches with atheris, and keeps one input for each kind of failure in build/fuzz."""

import argparse
import contextlib
import inspect
import logging
import os
import random
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

import atheris

import mxcy as mx
from fuzz.mutation import changed
from fuzz.targets import TARGETS, Target

MEMORY_BYTES = 3 << 30
SECONDS_PER_INPUT = 2


class TooSlow(BaseException):
    """Not an Exception, so that no reader can take it for damage to its file."""


def give_up(*unused: object) -> None:
    raise TooSlow


def instrument(prefixes: tuple[str, ...]) -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith(prefixes):
            own = [each for each in vars(module).values() if getattr(each, "__module__", None) == name]
            members = [member for each in own for member in (vars(each).values() if inspect.isclass(each) else [each])]
            for function in set(filter(inspect.isfunction, members)):
                atheris.instrument_func(function)


def mutate(data: bytes, most: int, seed: int) -> bytes:
    rng = random.Random(seed)
    return ((rng.random() < 0.85 and changed(data, rng)) or atheris.Mutate(data, most))[:most]


def search(target: Target, folder: Path, seconds: float) -> None:
    corpus, scratch = folder / "corpus", folder / "scratch"
    for each in (corpus, scratch):
        each.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    instrument(target.modules)
    findings: set[str] = set()
    count, end = 0, time.process_time() + seconds

    def attempt(data: bytes) -> None:
        nonlocal count
        count += 1
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS_PER_INPUT)
        try:
            with contextlib.suppress(*target.refusals):
                target.run(data, scratch)
            with contextlib.suppress(mx.MXNetError):
                mx.nd.waitall()
        except (Exception, TooSlow) as error:
            frames = traceback.extract_tb(error.__traceback__)
            place = next((frame for frame in reversed(frames) if frame.filename.startswith(mx.__path__[0])), frames[-1])
            if (kind := f"{type(error).__name__}-{Path(place.filename).stem}-{place.lineno}") not in findings:
                findings.add(kind)
                (folder / kind).write_bytes(data)
                print(f"{folder / kind}: {str(error)!a:.200}", flush=True)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if time.process_time() > end:
            print(f"{folder.name}: {count} inputs, {len(findings)} findings", flush=True)
            os._exit(bool(findings))  # libFuzzer never returns, and takes any other exit for a crash.

    signal.signal(signal.SIGVTALRM, give_up)
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    flags = [f"-artifact_prefix={folder}/", "-timeout=60", "-verbosity=0", "-max_len=32768", "-rss_limit_mb=1024"]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], attempt, custom_mutator=mutate)
    atheris.Fuzz()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target", choices=TARGETS)
parser.add_argument("--seconds", type=float, default=40, help="CPU time")
arguments = parser.parse_args()
logging.disable()
warnings.simplefilter("ignore")
search(TARGETS[arguments.target], Path("build/fuzz", arguments.target), arguments.seconds)
