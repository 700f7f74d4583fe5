"""YAML as people mean it."""

import re
from functools import cache
from typing import Any

import yaml

from grmr_jax import limits
from grmr_jax.errors import UserError


class _Loader(yaml.SafeLoader):
    """As in YAML 1.2, `off` is a word and `1e-3` a number."""

    yaml_implicit_resolvers = {
        first: [each for each in resolvers if first in set("tTfF") or not each[0].endswith(":bool")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
)


class _TextLoader(yaml.SafeLoader):
    """Nothing is a number or a date."""

    yaml_implicit_resolvers = {
        first: [each for each in resolvers if each[0].endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def parse_yaml(text: str, origin: str, *, as_text: bool = False) -> Any:
    try:
        loader = (_TextLoader if as_text else _Loader)(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check(root, origin)
        return loader.construct_document(root)
    except RecursionError as error:
        raise limits.NESTING.refusal(origin) from error
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # As for `!!bool x`.
        raise UserError(f"{origin} is not valid YAML: {error}") from error


def _check(root: yaml.Node, origin: str) -> None:
    """Before anything is built, since aliases of aliases grow exponentially."""

    @cache
    def size(node: yaml.Node, depth: int) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1 + len(node.value) // 100
        limits.NESTING.check(depth, origin)
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _require_distinct_keys(node, origin)
            children = [each for pair in node.value for each in pair]
        return 1 + sum(size(child, depth + 1) for child in children)

    limits.VALUES.check(size(root, 1), origin)


def _require_distinct_keys(mapping: yaml.MappingNode, origin: str) -> None:
    """PyYAML would drop all but the last in silence."""
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode) and key.value != "<<":
            if key.value in seen:
                line = key.start_mark.line + 1
                raise UserError(f"{origin}, line {line}: {key.value!r} stands twice. Keep one.")
            seen.add(key.value)
