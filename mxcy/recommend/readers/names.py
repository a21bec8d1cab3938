"""The names that headers give to each role. docs/reading.md lists them."""

import functools
import re

from mxcy.recommend.data.features import name_key

LABELS = (
    "label click clicked clk isclick isclicked",
    "target class y",
    "converted conversion purchased bought liked isrecommended isattributed",
)
# A name of an earlier tier goes before those of later ones.
TIERS: dict[str, tuple[str, ...]] = {
    "user": (
        "user users",
        "uid customer cust member visitor reviewer",
        "username household client shopper buyer account listener reader player steam",
        "session playlist basket order invoice",
    ),
    "item": (
        "item items",
        "iid movie film product book song track game article isbn asin",
        "parentasin sku stock anime business venue video news recipe joke app course place location poi aid",
        "artist album itemname productname",
    ),
    "rating": ("rating ratings", "score stars", "overall bookrating starrating", "label"),
    "time": (
        "time timestamp date datetime ts createdat ratedat",
        "unixreviewtime unixtime eventtime eventdate invoicedate orderdate tdat",
    ),
    "weight": ("weight", "count plays playcount quantity confidence"),
    "event": ("event eventtype", "action actiontype behavior behaviortype interactiontype"),
    "label": LABELS,
}
_TIER_OF = {role: {name: at for at, tier in enumerate(tiers) for name in tier.split()} for role, tiers in TIERS.items()}
_ID_ENDINGS = "", "id", "uuid", "guid", "idx", "index", "key", "code", "no", "number"
# Words that end in "id" and name none.
_NO_IDS = {"bid", "paid", "unpaid", "prepaid", "valid", "invalid", "grid", "android", "hybrid", "mid"}


def rank_of(name: str, role: str) -> tuple[int, bool] | None:
    """Return how well a name fits a role, where lower is better, or None if it does not."""
    key, tiers = _plain(name), _TIER_OF[role]
    for ending in _ID_ENDINGS if role in ("user", "item") else [""]:
        if key.endswith(ending) and (stem := key.removesuffix(ending)) in tiers:
            return tiers[stem], not ending
    return None


@functools.lru_cache(maxsize=1024)
def is_known(name: str) -> bool:
    return any(rank_of(name, role) for role in TIERS)


@functools.lru_cache(maxsize=1024)
def is_like_id(name: str) -> bool:
    """Whether a name says that its column's numbers stand for things, and measure nothing."""
    last = ["", *re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", _untyped(name))][-1].lower()
    return (last.endswith("id") and last not in _NO_IDS) or last in (*_ID_ENDINGS[1:], "zip", "zipcode", "postcode")


def _untyped(name: str) -> str:
    # RecBole's files give each name a type, as in user_id:token.
    return re.sub(r":(token|float)(_seq)?$", "", name[:100])


@functools.lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return name_key(re.sub(r"[-.#]", "", _untyped(name)))
