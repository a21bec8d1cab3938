"""Run by MXNet's interpreter: `python -m tests.comparison.record FOLDER`.

It reads mxcy's graphs and exported models from `FOLDER`, and writes `answers.json` there.
"""

import json
import os
import signal
import sys
from pathlib import Path

from tests.comparison import expressions, models, observing
from tests.comparison.calls import CALLS

PATIENCE = 60  # seconds for one trial


def isolated(mx, trials):
    """Run the trials in a child process, and go on in a new one past each that kills it."""
    answers, waiting = {}, list(trials)
    while len(answers) < len(waiting):
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                with open(writing, "w") as pipe:
                    for name in waiting[len(answers) :]:
                        signal.alarm(PATIENCE)
                        print(json.dumps(trials[name](mx)), file=pipe, flush=True)
            finally:
                os._exit(0)
        os.close(writing)
        start = len(answers)
        with open(reading) as pipe:
            answers.update(zip(waiting[start:], map(json.loads, pipe)))
        os.waitpid(child, 0)
        # An earlier trial may have done the damage, so only the first of a process takes the blame.
        if len(answers) == start:
            answers[waiting[start]] = {"raises": "crash"}
    return answers


def _exported(mx, name, folder):
    outputs = observing.observe(mx, lambda: models.export(mx, name, folder))
    return {"outputs": outputs, "files": {path.name: path.read_bytes().hex() for path in folder.glob(f"{name}[-.]*")}}


def _watched(function, *arguments, by_moments=False):
    return lambda mx: observing.observe(mx, lambda: function(mx, *arguments), by_moments)


def main(folder):
    import mxnet

    (folder / "own").mkdir()
    graphs = json.loads((folder / "graphs.json").read_text())
    groups = {
        "trials": observing.operator_trials() | expressions.expression_trials(),
        "graphs": {
            name: _watched(observing.graph, call) for name, call in CALLS.items() if call.first and not call.updates
        },
        "models": {name: lambda mx, name=name: _exported(mx, name, folder / "own") for name in models.MODELS},
        "our graphs": {
            name: _watched(observing.bound, CALLS[name], text, by_moments=CALLS[name].random)
            for name, text in graphs.items()
        },
        "our models": {name: _watched(models.load, name, folder) for name in models.MODELS},
    }
    answers = {group: isolated(mxnet, trials) for group, trials in groups.items()}
    answers["defaults"] = expressions.defaults(mxnet)
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
