"""Each built-in model in a small size, with rows that suit it, for what must hold for all of them."""

import numpy as np

from mxcy import recommend

KINDS = {name: kind for name, kind in recommend.models().items() if kind.__module__.startswith("mxcy.")}
RECOMMENDERS = [name for name, kind in KINDS.items() if issubclass(kind, recommend.Recommender)]
BY_GRADIENTS = [name for name, kind in KINDS.items() if issubclass(kind, recommend.GradientModel)]


def small(name, **options):
    declared = {each.name for each in KINDS[name].declared()}
    sizes = {key: value for key, value in {"epochs": 2, "dim": 8, "batch_size": 64}.items() if key in declared}
    return KINDS[name](**sizes | options | ({} if KINDS[name].has_epochs else {"epochs": 1}))


def columns(seed=0, ids=24, count=240):
    """Users rate the items of their own parity high, and the others low."""
    users, items = np.random.default_rng(seed).integers(ids, size=(2, count))
    return {"user": users, "item": items, "rating": 1 + 4 * (users % 2 == items % 2), "time": np.arange(count) + 2e9}


def rows_for(name, seed=0, ids=24, **extra):
    table, named = columns(seed, ids) | extra, {key: key for key in extra}
    if not issubclass(KINDS[name], recommend.ClickModel):
        return recommend.read_interactions(table, **named)
    texts = {side: [f"{side} {each}" for each in table[side]] for side in ("user", "item")}
    return recommend.read_clicks({"click": table["rating"] > 1, **texts, **extra}, **named)


def answers(model):
    """Return bytes that change with anything that the model has learnt about the ids of `rows_for`."""
    return model.predict(rows_for(model.name)).tobytes()


def files_of(model, folder):
    model.save(folder)
    return {path.name: path.read_bytes() for path in folder.iterdir()}
