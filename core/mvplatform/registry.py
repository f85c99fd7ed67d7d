"""Finds plugins, and maps a name to its component. A broken plugin is named and stops no other."""

from __future__ import annotations

import tomllib
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy

import mvplatform
from mvplatform import hookspecs
from mvplatform.errors import UserError, choices

if TYPE_CHECKING:
    from mvplatform.components.base import Component, Spec

C = TypeVar("C", bound="Component")

BASES = {
    "views": "Source",
    "corruptors": "Corruptor",
    "transforms": "Transform",
    "graph_builders": "GraphBuilder",
    "fusers": "Fuser",
    "models": "Model",
    "losses": "Loss",
    "metrics": "Metric",
}


class Registry:
    """A set of plugins and their components."""

    def __init__(self) -> None:
        self.versions: dict[str, str] = {}
        self.broken: dict[str, str] = {}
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

    def _register(self, name: str, plugin: object, version: str) -> None:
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
        """Name -> plugin -> what it registered. A name with two plugins is a clash."""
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
        """The component or command called `name`; `plugin:name` settles a clash."""
        plugin, _, bare = name.rpartition(":")
        owners = self.owners(kind).get(bare, {})
        matches = [item for owner, item in owners.items() if plugin in ("", owner)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            spelt = " or ".join(f"{owner}:{bare}" for owner in owners)
            raise UserError(f"{name!r} is registered by {' and '.join(owners)}. Write {spelt}.")
        advice = self._install_hint(kind, name) or choices(name, [*self.owners(kind), *also])
        failures = "".join(f" Plugin {who} is broken: {why}" for who, why in self.broken.items())
        raise UserError(f"{name!r} is not among the installed {kind}. {advice}{failures}")

    def _install_hint(self, kind: str, name: str) -> str | None:
        hints = tomllib.loads(Path(__file__).with_name("first_party.toml").read_text("utf-8"))
        for folder, kinds in hints.items():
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


def resolve(kind: type[C], value: Any, registry: Registry | None = None) -> Spec[C]:
    """Validate `{"use": NAME, ...settings}`, or a bare name, as a component of this kind.

    `resolve(Fuser, "masked_mean").build(shape)` gives a ready part.
    """
    from mvplatform.components.base import Spec

    return Spec.parse(kind, value, registry or installed())
