"""What the server answers, apart from HTTP. The schemas here both check a request and describe it in OpenAPI."""

import functools
import json
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from mxcy.recommend.messages import InputError, UnknownIdError, listed, shown
from mxcy.recommend.serving.rankings import Ranking
from mxcy.recommend.serving.rules import Rules

Json = dict[str, Any]

_ID = {"type": ["string", "integer"]}
_IDS = {"type": "array", "items": _ID}
_CELL = {"type": ["string", "number", "boolean", "null", "array", "object"]}
_ROW = {"type": "object", "additionalProperties": _CELL}
_VALUE = {"type": ["string", "number", "boolean"]}
_RULES: Json = {
    "k": {"type": "integer", "minimum": 1, "default": 10, "description": "How many items."},
    "items": {**_IDS, "description": "Rank only these."},
    "exclude": {**_IDS, "description": "Leave these out."},
    "where": {
        "type": "object",
        "additionalProperties": {"type": [*_VALUE["type"], "array"], "items": _VALUE},
        "description": "For each column of the item features, a value or a list of values to keep.",
    },
    "cap": {
        "type": ["object", "integer"],
        "additionalProperties": {"type": "integer"},
        "description": "For each column of the item features, the most items of one value.",
    },
}
_RECOMMEND: Json = {
    "user": {**_ID, "description": "A user of the training data."},
    "history": {
        "type": ["array", "object"],
        "items": _ID,
        "additionalProperties": {"type": "number"},
        "description": "In place of user: the items of a session, oldest first, or the weight of each.",
    },
    **_RULES,
    "keep_seen": {"type": "boolean", "description": "Rank what was seen too."},
    "only_seen": {"type": "boolean", "description": "Rank only what was seen."},
    "fallback": {"type": "boolean", "description": "Give an unknown user or history the popular items."},
    "context": {**_ROW, "description": "For a two-stage model, the values of its context columns."},
}
_SCORED = {"type": "object", "properties": {"item": {"type": "string"}, "score": {"type": ["number", "null"]}}}
_RANKING = {"items": {"type": "array", "items": _SCORED}, "fallback": {"type": "boolean"}}
_TYPES = {
    str: {"string"},
    int: {"integer", "number"},
    float: {"number"},
    bool: {"boolean"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}


class Policy(NamedTuple):
    """What a server allows, and whether it falls back on popularity where a request does not say."""

    max_k: int = 1000
    max_body: int = 1 << 20
    fallback: bool = False


class Endpoint(NamedTuple):
    """`answer` takes a model, a request that has only `fields`, and the policy. Its docstring is the summary."""

    answer: Callable[[Any, Json, Policy], Json]
    fields: Json
    results: Json

    def checked(self, request: object) -> Json:
        """Return a request as its `answer` takes it, or raise an error that names what is wrong."""
        if not isinstance(request, dict):
            raise InputError("The body must be a JSON object.")
        for name in request.keys() - self.fields.keys():
            raise InputError(f"There is no field {shown(name)}. The fields are {listed(self.fields)}.")
        request = {name: value for name, value in request.items() if value is not None}
        for name, value in request.items():
            _check(value, self.fields[name], name)
        if on_features := {name: request.pop(name) for name in ("where", "cap") if name in request}:
            request["rules"] = _prepared(json.dumps(on_features))
        return request


def recommend(model: Any, request: Json, policy: Policy) -> Json:
    """The best items for a user or a session."""
    if ("user" in request) == ("history" in request):
        raise InputError("Give either user or history.")
    k, fallback, user = _k(request, policy), request.pop("fallback", policy.fallback), request.pop("user", None)
    if "context" in request:
        model = _method(model, "in_context", "context")(request.pop("context"))
    rank = _method(model, *(("recommend_for", "history") if user is None else ("recommend", "users")))
    asked = request.pop("history", user)
    try:
        return _listed(rank(asked, k, **request))
    except UnknownIdError:
        if not fallback:
            raise
    return _listed(_method(model, "recommend_popular", "fallback")(k, **request)) | {"fallback": True}


def similar(model: Any, request: Json, policy: Policy) -> Json:
    """The items that are most like one."""
    k, item = _k(request, policy), _required(request, "item")
    return _listed(_method(model, "similar", "items")(item, k, **request))


def predict(model: Any, request: Json, policy: Policy) -> Json:
    """A rating, a score or a probability for each row."""
    # The schema lets only objects through: to a model, a list of texts would name files.
    rows = _required(request, "rows")
    return {"scores": list(map(_finite, model.predict(rows).tolist())) if rows else []}


ENDPOINTS = {
    "/recommend": Endpoint(recommend, _RECOMMEND, _RANKING),
    "/similar": Endpoint(similar, {"item": {**_ID, "description": "An item of the model."}, **_RULES}, _RANKING),
    "/predict": Endpoint(
        predict,
        {"rows": {"type": "array", "items": _ROW, "description": "Rows with the columns of the training data."}},
        {"scores": {"type": "array", "items": {"type": ["number", "null"]}}},
    ),
}


def openapi(version: str, policy: Policy, wants_token: bool) -> Json:
    """Return the description of the server, in OpenAPI 3.1."""

    def content(properties: Json, **more: object) -> Json:
        return {"content": {"application/json": {"schema": {"type": "object", "properties": properties, **more}}}}

    paths: Json = {}
    for path, (answer, fields, results) in ENDPOINTS.items():
        limited = fields | ({"k": fields["k"] | {"maximum": policy.max_k}} if "k" in fields else {})
        responses = {
            "200": {"description": "The answer.", **content(results)},
            "4XX": {"description": "What is wrong with the request.", **content({"error": {"type": "string"}})},
        }
        body = {"required": True, **content(limited, additionalProperties=False)}
        paths[path] = {"post": {"summary": answer.__doc__, "requestBody": body, "responses": responses}}
    paths["/health"] = {"get": {"security": [], "responses": {"200": {"description": "A model is loaded."}}}}
    paths["/metrics"] = {"get": {"responses": {"200": {"description": "Counts and latencies, for Prometheus."}}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "mxcy", "version": version},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if wants_token else [],
    }


def _check(value: object, schema: Json, place: str) -> None:
    types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
    if _TYPES[type(value)].isdisjoint(types):
        raise InputError(f"{place} must be of the type {listed(types, 'or')}.")
    if isinstance(value, list | dict):
        parts = value if isinstance(value, list) else value.values()
        if inner := schema.get("items" if isinstance(value, list) else "additionalProperties"):
            # One of each type stands for the plain values, of which there may be many.
            kinds = {type(part): part for part in parts}
            for part in parts if list in kinds or dict in kinds else kinds.values():
                _check(part, inner, f"Each value of {place}")


@functools.lru_cache(32)
def _prepared(rules: str) -> Rules:
    """Rules on features take a pass over all items, and a site asks for the same few again and again."""
    return Rules(**json.loads(rules))


def _k(request: Json, policy: Policy) -> int:
    if (k := request.pop("k", min(10, policy.max_k))) > policy.max_k:
        raise InputError(f"k is past this server's limit of {policy.max_k:,}, which --max-k sets.")
    return k


def _required(request: Json, name: str) -> Any:
    if name not in request:
        raise InputError(f"The field {name} is missing.")
    return request.pop(name)


def _method(model: Any, name: str, subject: str) -> Callable[..., Any]:
    if (method := getattr(model, name, None)) is None:
        raise InputError(f"This is a {model.name} model, which has no {subject}.")
    return method


def _listed(ranking: Ranking) -> Json:
    return {"items": [{"item": item, "score": _finite(score)} for item, score in ranking]}


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
