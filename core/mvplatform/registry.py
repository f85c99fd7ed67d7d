"""Finds plugins, and maps a name to its component. A broken plugin is named and stops no other."""

from __future__ import annotations

import copy
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import pluggy

import mvplatform
from mvplatform import hookspecs
from mvplatform.errors import UserError, choices

BASES = {
    "views": "Source",
    "readers": "Reader",
    "tasks": "Task",
    "splitters": "Splitter",
    "corruptors": "Corruptor",
    "transforms": "Transform",
    "graph_builders": "GraphBuilder",
    "fusers": "Fuser",
    "models": "Model",
    "losses": "Loss",
    "metrics": "Metric",
}


class Written(str):
    """A name that a user wrote, as opposed to one from a default or from a shipped recipe."""


class Registry:
    """A set of plugins and their components."""

    def __init__(self) -> None:
        self.versions: dict[str, str] = {}
        self.broken: dict[str, str] = {}
        self.home: str | None = None
        """The plugin whose defaults are being read."""
        self.recorded: Mapping[str, str] = {}
        """For a saved model, the plugin that had each `kind/name` when it was fitted."""
        self.task: Any = None
        """The task that is being planned, on which a model's defaults may depend."""
        self._owners: dict[str, dict[str, dict[str, Any]]] = {}
        self._manager = pluggy.PluginManager("mvplatform")
        self._manager.add_hookspecs(hookspecs)

    def extended(self, modules: Iterable[object]) -> Registry:
        """A new registry that also has these modules or objects, which need no install."""
        registry = Registry()
        registry.broken = dict(self.broken)
        for name, version in self.versions.items():
            registry._register(name, self._manager.get_plugin(name), version)
        for number, module in enumerate(modules):
            if not registry._manager.is_registered(module):
                registry._register(getattr(module, "__name__", f"plugin{number}"), module, "local")
        return registry

    def scoped(self, **scope: Any) -> Registry:
        """The same plugins, with another `home`, `recorded` or `task`."""
        vars(registry := copy.copy(self)).update(scope)
        return registry

    def _register(self, name: str, plugin: object, version: str) -> None:
        if isinstance(plugin, type):
            raise UserError(
                f"its entry point names the class {plugin.__name__}. An entry point must name a "
                "module or an instance."
            )
        self._manager.register(plugin, name)
        hooks = [hook.name for hook in self._manager.get_hookcallers(plugin) or ()]
        valid = [hook for hook in vars(hookspecs) if hook.startswith("register_")]
        unknown = [hook for hook in hooks if hook not in valid]
        if unknown or not hooks:
            self._manager.unregister(plugin)
            raise UserError(
                f"{name} has a hook {unknown[0]!r} that does not exist. "
                + choices(unknown[0], valid)
                if unknown
                else f"{name} is not a module with functions marked @mvplatform.hookimpl."
            )
        self.versions[name] = version

    def owners(self, kind: str) -> dict[str, dict[str, Any]]:
        """Name -> plugin -> what it registered."""
        if kind not in self._owners:
            found: dict[str, dict[str, Any]] = {}
            for hook in getattr(self._manager.hook, f"register_{kind}").get_hookimpls():
                try:
                    for item in [_checked(kind, item) for item in hook.function()]:
                        found.setdefault(item.name, {})[hook.plugin_name] = item
                except Exception as error:
                    self.broken[hook.plugin_name] = f"{type(error).__name__}: {error}"
            self._owners[kind] = dict(sorted(found.items()))
        return self._owners[kind]

    def find(self, kind: str, name: str, also: Iterable[str] = ()) -> Any:
        """The component or command that `name`, or `plugin:name`, stands for."""
        owner = self.owner(kind, name, also)
        return self.owners(kind)[bare(name)][owner]

    def owner(self, kind: str, name: str, also: Iterable[str] = ()) -> str:
        """The plugin that a name refers to.

        A name that a user wrote means an outside plugin's before one of this project's. Any other
        means that of the `home` plugin, and then one of this project's.
        """
        plugin = name.rpartition(":")[0] or self.recorded.get(f"{kind}/{name}")
        owners = [x for x in self.owners(kind).get(bare(name), ()) if plugin in (None, x)]
        if isinstance(name, Written):
            preferred = [x for x in owners if not is_first_party(x)]
        else:
            preferred = [x for x in owners if x == self.home] or [*filter(is_first_party, owners)]
        if len(matches := preferred or owners) == 1:
            return matches[0]
        if matches:
            spelt = " or ".join(f"{owner}:{name}" for owner in owners)
            raise UserError(f"{name!r} is registered by {' and '.join(owners)}. Write {spelt}.")
        advice = _install_hint(kind, bare(name)) or choices(name, [*self.owners(kind), *also])
        failures = "".join(f" Plugin {who} is broken: {why}" for who, why in self.broken.items())
        wanted = f"{plugin}:{bare(name)}" if plugin else name
        raise UserError(f"{wanted!r} is not among the installed {kind}. {advice}{failures}")

    def names(self, kind: str) -> list[str]:
        """`plugin:name` for everything of a kind, this project's own first."""
        pairs = [(owner, name) for name, owners in self.owners(kind).items() for owner in owners]
        return [":".join(pair) for pair in sorted(pairs, key=lambda x: not is_first_party(x[0]))]


def bare(name: str) -> str:
    """`name` for `plugin:name`."""
    return name.rpartition(":")[2]


@cache
def _first_party() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("first_party.toml").read_text("utf-8"))


def is_first_party(plugin: str) -> bool:
    return plugin in ("mvplatform", *(about["distribution"] for about in _first_party().values()))


def _install_hint(kind: str, name: str) -> str | None:
    for folder, kinds in _first_party().items():
        if name in kinds.get(kind, ()):
            return (
                f"It comes with the plugin {folder}. In a clone of mvplatform, "
                f"run: pip install . ./plugins/{folder}"
            )
    return None


def _checked(kind: str, item: Any) -> Any:
    if kind == "commands":
        import click

        valid, wanted = isinstance(item, click.Command), "a click command"
    else:
        base = getattr(mvplatform, BASES[kind])
        valid = isinstance(item, type) and issubclass(item, base) and hasattr(item, "name")
        wanted = f"a subclass of {base.__name__} with a `name`"
    if not valid:
        raise TypeError(f"register_{kind} returned {item!r}, which is not {wanted}")
    return item


def _check_core_version(plugin: metadata.Distribution) -> None:
    from packaging.requirements import Requirement

    lines = [line for line in plugin.requires or () if line.lower().startswith("mvplatform")]
    for needed in map(Requirement, lines):
        if needed.name.lower() == "mvplatform" and _core_version() not in needed.specifier:
            raise UserError(f"it needs {needed}, and this is mvplatform {_core_version()}")


@cache
def _core_version() -> str:
    return metadata.version("mvplatform")


@cache
def installed() -> Registry:
    """The registry of installed plugins."""
    registry = Registry()
    for entry in metadata.entry_points(group="mvplatform"):
        assert entry.dist is not None
        name = entry.dist.name
        try:
            _check_core_version(entry.dist)
            name += f".{entry.name}" * (name in registry.versions)
            registry._register(name, entry.load(), entry.dist.version)
        except Exception as error:
            registry.broken[name] = f"{type(error).__name__}: {error}"
    return registry
