"""YAML as recipes use it: the 1.2 reading of scalars, with no repeated keys and no aliases."""

import re
from typing import Any, ClassVar

import yaml

from mvplatform.errors import UserError
from mvplatform.registry import Written

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 32

Place = tuple[str, ...]

_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]{0,30})",
    "float": r"[-+]?((\.[0-9]+|[0-9]+\.[0-9]*)([eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
}
_RESOLVERS = {
    None: [(f"tag:yaml.org,2002:{tag}", re.compile(f"({form})$")) for tag, form in _SCALARS.items()]
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[Any] = _RESOLVERS  # type: ignore[misc]
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            raise _refusal("aliases are not supported; use `extends`", event)
        if event.tag:
            raise _refusal(f"tags such as {event.tag} are not supported", event)
        if self.depth >= MAX_DEPTH:
            raise _refusal(f"it is nested more than {MAX_DEPTH} deep", event)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, _ in node.value:
                if not isinstance(key, yaml.ScalarNode):
                    raise _refusal("a key must be a name", key)
                if key.value in seen:
                    raise _refusal(f"the key {key.value!r} is repeated", key)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return node


class _Dumper(yaml.SafeDumper):
    # Quote whatever either reading of YAML would take for a number or a truth value.
    yaml_implicit_resolvers: ClassVar[Any] = yaml.SafeDumper.yaml_implicit_resolvers | _RESOLVERS  # type: ignore[misc]

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(Written, lambda dumper, text: dumper.represent_str(str(text)))


def _refusal(problem: str, where: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


def parse(text: str | bytes, origin: str) -> tuple[Any, dict[Place, int]]:
    """The value, and the line of each key and list item."""
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{origin} is longer than the limit of {MAX_CHARACTERS:,} characters.")
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        return (loader.construct_document(node), _lines(node, ())) if node else (None, {})
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise UserError(f"{origin} is not YAML text: {str(error).splitlines()[0]}.") from None


def _lines(node: yaml.Node, place: Place) -> dict[Place, int]:
    children = []
    if isinstance(node, yaml.MappingNode):
        children = [(key.value, key, value) for key, value in node.value]
    elif isinstance(node, yaml.SequenceNode):
        children = [(str(number), item, item) for number, item in enumerate(node.value)]
    lines = {}
    for name, marked, value in children:
        lines[*place, name] = marked.start_mark.line + 1
        lines |= _lines(value, (*place, name))
    return lines


def dump(value: Any) -> str:
    return yaml.dump(
        value,
        Dumper=_Dumper,
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=99,
    )
