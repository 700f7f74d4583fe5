"""YAML 1.2, in which `off` is a word and `1e-3` a number, within limits."""

import io
from functools import cache
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, YAMLError

from grmr_jax import limits
from grmr_jax.errors import UserError


def parse_yaml(text: str, origin: str, *, as_text: bool = False) -> Any:
    """With `as_text`, nothing is a number, a date or null."""
    yaml = YAML(typ="base" if as_text else "safe", pure=True)
    try:
        if (root := yaml.compose(text)) is None:
            return None
        _check_size(root, origin)
        return yaml.constructor.construct_document(root)
    except RecursionError as error:
        raise limits.NESTING.refusal(origin) from error
    except (YAMLError, ValueError, LookupError, AttributeError, TypeError, AssertionError) as error:
        cause = str(error).partition("\nTo suppress this check")[0].strip()
        raise UserError(f"{origin} is not valid YAML: {cause}") from error


def to_yaml(value: Any) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump(value, text := io.StringIO())
    return text.getvalue()


def _check_size(root: Node, origin: str) -> None:
    """Before anything is built, since aliases of aliases grow exponentially."""

    @cache
    def size(node: Node, depth: int) -> int:
        if isinstance(node, ScalarNode):
            return 1 + len(node.value) // 100
        limits.NESTING.check(depth, origin)
        is_mapping = isinstance(node, MappingNode)
        children = [each for pair in node.value for each in pair] if is_mapping else node.value
        return 1 + sum(size(child, depth + 1) for child in children)

    limits.VALUES.check(size(root, 1), origin)
