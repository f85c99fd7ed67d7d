"""A hash of the code that a component runs: its module, and all that this imports."""

import ast
import dis
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

import xxhash

_LIBRARIES = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
_NOT_FITTING = tuple(
    f"mvplatform.{name}"
    for name in ("cli", "execution", "recipe", "records", "registry", "testing", "tracking")
)


def code_of(component: type) -> str:
    """Hash a component's code, but not its comments, docstrings, layout or unused modules."""
    modules, texts = [], []
    for base in (base for base in component.__mro__ if hasattr(base, "kind")):
        if _file(base.__module__, base.__module__):
            modules.append(base.__module__)
        else:
            texts.append(_text(base, base.__module__, set()))
    code = (component.__qualname__, code_from(tuple(modules)), texts)
    return xxhash.xxh3_64_hexdigest(repr(code).encode())[:12]


@cache
def code_from(modules: tuple[str, ...]) -> str:
    """A hash of these modules and of those that they import, libraries left out."""
    hashes: dict[str, str] = {}
    waiting = [(name, name) for name in modules]
    while waiting:
        name, importer = waiting.pop()
        if (
            name not in hashes
            and not name.startswith(_NOT_FITTING)
            and (file := _file(name, importer))
        ):
            hashes[name], imported = _parse(name, file)
            waiting += [(other, name) for other in imported]
    return xxhash.xxh3_64_hexdigest("".join(sorted(hashes.values())).encode())[:12]


def _file(name: str, importer: str) -> Path | None:
    """The source of a module, unless it belongs to a library. Nothing is imported to find it."""
    top, *rest = name.split(".")
    if not (origin := _origin(top)):
        return None
    is_own = top == importer.partition(".")[0] or top.startswith("mvplatform")
    return _source(origin, tuple(rest)) if is_own or not _is_library(origin) else None


def _origin(top: str) -> str | None:
    """The file of a top-level module, or where the `__init__.py` of a bare folder would be."""
    if file := getattr(sys.modules.get(top), "__file__", None):
        return str(file)
    with suppress(ValueError):  # A notebook's `__main__` has no spec.
        if spec := find_spec(top):
            folders = spec.submodule_search_locations
            return next((f"{folder}/__init__.py" for folder in folders or ()), spec.origin)
    return None


@cache
def _is_library(origin: str) -> bool:
    return any(map(Path(origin).is_relative_to, _LIBRARIES))


@cache
def _source(origin: str, rest: tuple[str, ...]) -> Path | None:
    inside = Path(origin).parent.joinpath(*rest)
    candidates = [inside.with_suffix(".py"), inside / "__init__.py"] if rest else [Path(origin)]
    if rest and Path(origin).stem != "__init__":
        return None
    return next((path for path in candidates if path.suffix == ".py" and path.is_file()), None)


@cache
def _parse(name: str, file: Path) -> tuple[str, list[str]]:
    tree = ast.parse(file.read_bytes())
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    imported = list(_strip(tree.body, package))
    return xxhash.xxh3_64_hexdigest(ast.dump(tree).encode()), imported


def _strip(body: list[Any], package: str) -> Iterator[str]:
    """Remove docstrings and typing-only blocks from these statements, and give their imports."""
    body[:] = [node for node in body if not _is_inert(node)]
    for node in body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from _origins(module, (alias.name for alias in node.names))
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            yield from _strip(getattr(node, field, []), package)


def _is_inert(node: ast.AST) -> bool:
    if isinstance(node, ast.If):
        return getattr(node.test, "id", "") == "TYPE_CHECKING"
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _origins(module: str, names: Iterable[str]) -> Iterator[str]:
    """The modules behind `from module import names`, also where the package loads them lazily."""
    lazy = _lazy_names(module)
    for name in names:
        inner = f"{module}.{name}"
        yield lazy.get(name) or (inner if _file(inner, inner) else module)


@cache
def _lazy_names(package: str) -> dict[str, str]:
    file = _file(package, "")
    if (
        not file
        or not (stub := file.with_name("__init__.pyi")).is_file()
        or file.stem != "__init__"
    ):
        return {}
    imports = (x for x in ast.parse(stub.read_bytes()).body if isinstance(x, ast.ImportFrom))
    return {
        alias.name: f"{package}.{x.module}" for x in imports if x.level == 1 for alias in x.names
    }


def _text(value: Any, notebook: str, seen: set[int]) -> Any:
    """A notebook has no file, so its code is known by value, with the globals that this names."""
    value = getattr(value, "__func__", getattr(value, "fget", value))
    if inspect.iscode(value):
        known = getattr(sys.modules.get(notebook), "__dict__", {})
        names = (x.argval for x in dis.get_instructions(value) if x.opname == "LOAD_GLOBAL")
        used = (*value.co_consts, *map(known.get, names))
        return [value.co_code.hex(), value.co_names, _text(used, notebook, seen)]
    if isinstance(value, tuple):
        return [_text(item, notebook, seen) for item in value]
    if isinstance(value, str | int | float):
        return repr(value)
    if getattr(value, "__module__", None) != notebook or id(value) in seen:
        return None
    seen.add(id(value))
    if inspect.isfunction(value):
        return _text((value.__code__, value.__defaults__), notebook, seen)
    members = vars(value).items() if inspect.isclass(value) else ()
    own = tuple((k, v) for k, v in members if not k.startswith("__") or inspect.isfunction(v))
    return _text(own, notebook, seen)
