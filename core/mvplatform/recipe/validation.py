"""Turns validation errors into one message: each with its file, place, value and choices."""

import reprlib
from typing import Any

import pydantic

from mvplatform.errors import UserError
from mvplatform.recipe.document import Document
from mvplatform.recipe.yaml_text import Place
from mvplatform.registry import Registry

MAX_LISTED = 50


def validated[M: pydantic.BaseModel](
    model: type[M], values: Any, document: Document, registry: Registry
) -> M:
    try:
        return model.model_validate(values, context=registry)
    except pydantic.ValidationError as error:
        found: dict[Place, list[Any]] = {}
        for detail in error.errors(include_url=False):
            found.setdefault(_place(detail, document), []).append(detail)
        lines = []
        for place, details in list(found.items())[:MAX_LISTED]:
            key, origin = document.locate(place)
            lines.append(f"  {origin}: {key or 'the recipe'}: {_explain(details)}")
        count = f"{len(found)} errors" if len(found) > 1 else "an error"
        raise UserError("\n".join([f"The recipe has {count}:", *lines])) from None


def _place(detail: Any, document: Document) -> Place:
    place = tuple(map(str, detail["loc"]))
    # Pydantic adds a step for each member of a union that it tried.
    if detail["type"] not in ("missing", "unknown_setting"):
        members = ("str", "int", "float", "bool")
        place = tuple(s for s in place if s not in members and not set(s) & set("[-"))
    if place[:2] == ("model", "transforms") and "transforms" in document.values:
        return place[1:]
    # A reader's settings are written beside the path.
    return ("views", *place[2:]) if place[:2] == ("views", "reader") and place[2:] else place


def _explain(details: list[Any]) -> str:
    first = details[0]
    if first["type"] == "missing":
        return "is required" + (
            ", in the recipe or as --data." if first["loc"] == ("views",) else "."
        )
    if first["type"] in ("unknown_setting", "value_error"):
        return str(first["msg"])
    wanted = dict.fromkeys(detail["msg"].removeprefix("Input should be ") for detail in details)
    verb = "should be " if first["msg"].startswith("Input should be ") else ""
    return f"got {reprlib.repr(first['input'])}; {verb}{', or '.join(wanted)}."
