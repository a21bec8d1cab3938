"""The exports of a generated shop, on which the manual's examples run."""

import csv
import os
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mxcy.recommend.data.interactions import Interactions

CATEGORIES = "books", "coffee", "games", "garden", "kitchen", "music", "sports", "toys"
BRANDS = "acme", "birch", "cobalt", "dune", "ember"
CUSTOMERS, PRODUCTS, UNRELEASED, DAYS = 500, 240, 8, 60
OPENING = datetime(2026, 1, 1)

Row = tuple[object, ...]


class Shop(NamedTuple):
    """What the models are to find: how much each customer likes each product, and which product follows which."""

    appeal: np.ndarray
    sequels: np.ndarray


def write_shop(folder: str | os.PathLike[str] = ".", seed: int = 0) -> None:
    """Write the CSV files of a small generated shop. They are not real data. A file that exists is never replaced.

    `events.csv` has 60 days of views, carts and purchases, and `new-events.csv` the day after. `products.csv` describes
    each product, also the last 8, which are first seen on that day. `impressions.csv` is a click log.
    """
    rng = np.random.default_rng(seed)
    shop = _shop(rng)
    columns = "timestamp", "customer_id", "session_id", "product_id", "event"
    tables = {
        "events.csv": [columns, *_events(shop, range(DAYS), PRODUCTS - UNRELEASED, rng)],
        "new-events.csv": [columns, *_events(shop, range(DAYS, DAYS + 1), PRODUCTS, rng)],
        "products.csv": [("product_id", "category", "brand", "price", "in_stock"), *_products(rng)],
        "impressions.csv": [
            ("timestamp", "customer_id", "product_id", "category", "position", "clicked"),
            *_impressions(shop, rng),
        ],
    }
    if taken := [name for name in tables if os.path.lexists(Path(folder, name))]:
        raise FileExistsError(f"{Path(folder, taken[0])} exists already. Choose another folder.")
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        with Path(folder, name).open("x", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)


def shop_events(seed: int = 0) -> Interactions:
    """Return the customers, products and times of the `events.csv` that `write_shop` writes."""
    rng = np.random.default_rng(seed)
    times, customers, _, products, _ = zip(*_events(_shop(rng), range(DAYS), PRODUCTS - UNRELEASED, rng))
    return Interactions(customers, products, times=np.array(times, "datetime64[s]"))


def _shop(rng: np.random.Generator) -> Shop:
    products = np.arange(PRODUCTS)
    tastes = [
        rng.dirichlet(np.full(len(kinds), 0.3), CUSTOMERS)[:, products % len(kinds)] for kinds in (CATEGORIES, BRANDS)
    ]
    appeal = tastes[0] * (0.1 + tastes[1]) * rng.lognormal(0, 0.7, PRODUCTS)
    return Shop(appeal / appeal.mean(axis=1, keepdims=True), (products + len(CATEGORIES)) % PRODUCTS)


def _products(rng: np.random.Generator) -> Iterator[Row]:
    for product in range(PRODUCTS):
        kinds = CATEGORIES[product % len(CATEGORIES)], BRANDS[product % len(BRANDS)]
        yield f"p{product}", *kinds, f"{rng.lognormal(3, 0.6):.2f}", "yes" if rng.random() < 0.85 else "no"


def _events(shop: Shop, days: range, on_sale: int, rng: np.random.Generator) -> Iterator[Row]:
    for day in days:
        for visit, start in enumerate(np.sort(rng.integers(80_000, size=50)).tolist()):
            customer, product = int(rng.integers(CUSTOMERS)), None
            chances = shop.appeal[customer, :on_sale] / shop.appeal[customer, :on_sale].sum()
            for step in range(rng.integers(2, 7)):
                follows = product is not None and shop.sequels[product] < on_sale and rng.random() < 0.4
                product = int(shop.sequels[product] if follows else rng.choice(on_sale, p=chances))
                event = ("view", "cart", "purchase")[int(np.searchsorted([0.75, 0.9], rng.random()))]
                time = OPENING + timedelta(day, start + 60 * step)
                yield time, f"c{customer}", f"s{day}-{visit}", f"p{product}", event


def _impressions(shop: Shop, rng: np.random.Generator) -> Iterator[Row]:
    for second in np.sort(rng.integers(DAYS * 86_400, size=12_000)).tolist():
        customer, product, position = rng.integers([100, PRODUCTS - UNRELEASED, 5]).tolist()
        odds = 0.6 * shop.appeal[customer, product] / (1 + position)
        who_and_what = f"c{customer}", f"p{product}", CATEGORIES[product % len(CATEGORIES)]
        yield OPENING + timedelta(seconds=second), *who_and_what, 1 + position, int(rng.random() < odds / (1 + odds))
