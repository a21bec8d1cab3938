"""Seven updates beside one refit: `python -m bench.updates FILE [MODEL ...]`, for interactions with times.

The latest tenth of the rows is the test. The tenth before it comes in seven parts, as it would night by night.
"""

import argparse
import time

import numpy as np

from mxcy import recommend

MODELS = "popular item-knn ease graph-filter transitions als bpr two-tower lightgcn sasrec auto".split()  # noqa: SIM905
UPDATES = 7


def judged(model: recommend.Recommender, test: recommend.Interactions, first: recommend.Interactions) -> str:
    shown = [item for _, ranking in model.recommend_many(first.user_ids[:2000]) for item, _ in ranking]
    new = (first.item_ids.find(shown) < 0).mean()
    return f"NDCG@10 {model.evaluate(test)['ndcg@10']:.4f}, new items {new:6.2%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("models", nargs="*", default=MODELS)
    options = parser.parse_args()
    earlier, test = recommend.read_interactions(options.file).split(0.1, "time")
    first, later = earlier.split(1 / 9, "time")
    for name in options.models:
        model = recommend.models()[name]().fit(first)
        options_of_refit = {key: value for key, value in model.setting.items() if key in model.options}
        start = time.perf_counter()
        for rows in np.array_split(np.argsort(later.times, kind="stable"), UPDATES):
            model.partial_fit(later[rows])
        seconds, refit = (time.perf_counter() - start) / UPDATES, type(model)(**options_of_refit).fit(earlier)
        updated, whole = (judged(each, test, first) for each in (model, refit))
        print(f"{name:13}updated: {updated} in {seconds:.2f} s each | refitted: {whole}", flush=True)


if __name__ == "__main__":
    main()
