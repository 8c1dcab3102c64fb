"""Reading YAML as people write it, with each key's line, and writing it."""

import math
import re
import reprlib
from collections.abc import Mapping
from itertools import count
from typing import Any

import yaml

from .errors import InputError, tidy_name
from .files import MAX_FILE_BYTES, MAX_NESTING

MAX_VALUES = 20_000
# Unquoted values as people mean them. YAML 1.1 takes 3e-4 for text, 010 for 8, 1:30 for 90, and 2024-01-01 for a date.
# With a leading zero a number stays text, which a numeric setting reads as decimal.
_UNQUOTED = re.compile(
    r"(?a)(?P<bool>[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF|[Tt]rue|TRUE|[Ff]alse|FALSE)|(?P<null>[Nn]ull|NULL|~|)"
    r"|(?P<float>(?i:[-+]?((\d[\d_]*\.[\d_]*|\.\d[\d_]*)(e[-+]?\d+)?|\d[\d_]*e[-+]?\d+|\.inf)|\.nan))"
    r"|(?P<int>[-+]?(0|[1-9][\d_]*|0x[\da-fA-F]+))|(?P<merge><<)"
)
_TAG = "tag:yaml.org,2002:"


class Key(str):
    """A key that was read from a file. An error about its value can then name the line."""

    place = ""
    written_under = ""  # Its section in the file, if the migration has moved it to another.


class Unquoted(str):
    """Text that YAML reads as a number or a truth value. Only a setting's type can say whether `1.10` is a name."""

    value: bool | int | float

    def __repr__(self) -> str:
        return str(self)


# Not a YAML 1.2 library: the strict ones refuse an unindented `]`, and ruamel.yaml refuses tabs and `{a:[1]}`.
class _Loader(yaml.SafeLoader):
    """Also notes each key's line, and refuses duplicate keys and input of absurd depth or size."""

    file: str | None = None
    keep_spelling = False
    depth = values = characters = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        self.depth += 1
        if isinstance(event, yaml.AliasEvent) and (anchor := self.anchors.get(event.anchor)):
            # An anchor that has not ended holds its own alias, and so is endlessly deep.
            self._count(anchor.value, self.depth if anchor.end_mark else math.inf, event)
        else:
            self._count(getattr(event, "value", ""), self.depth, event)
        node: Any = super().compose_node(parent, index)
        if isinstance(event, yaml.MappingStartEvent):
            self._refuse_duplicates([key for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        elif isinstance(event, yaml.ScalarEvent):
            self._read_scalar(node, event)
        self.depth -= 1
        return node

    def _count(self, content: Any, depth: float, event: Any) -> None:
        """Count a node's text, or all of its children, against the limits."""
        self.values += 1
        self.characters += len(content) if isinstance(content, str) else 0
        if depth > MAX_NESTING or self.values > MAX_VALUES or self.characters > MAX_FILE_BYTES:
            problem = "aliases expand to " * isinstance(event, yaml.AliasEvent)
            problem += f"more than {MAX_NESTING} levels deep, {MAX_VALUES:,} values or {MAX_FILE_BYTES:,} characters"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        for child in content if isinstance(content, list) else ():
            for node in child if isinstance(child, tuple) else [child]:
                self._count(node.value, depth + 1, event)

    def _read_scalar(self, node: Any, event: Any) -> None:
        # JSON escapes an emoji as a surrogate pair, which PyYAML leaves in two halves.
        node.value = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        if self.keep_spelling and re.search(r"[\ud800-\udfff]", node.value):
            raise yaml.MarkedYAMLError(problem="it has half of a surrogate pair", problem_mark=node.start_mark)
        node.is_unquoted = event.implicit[0]
        if node.is_unquoted:
            match = _UNQUOTED.fullmatch(node.value)
            node.tag = f"{_TAG}{match.lastgroup if match else 'str'}"

    def scan_to_next_token(self) -> None:
        """Skip tabs too, except as indentation. YAML allows them, but PyYAML does not."""
        super().scan_to_next_token()
        while self.peek() == "\t":
            length = next(ahead for ahead in count() if self.peek(ahead) not in " \t")
            if self.allow_simple_key and not self.flow_level and self.peek(length) not in "#\r\n\0":
                return
            self.forward(length)
            super().scan_to_next_token()

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        value = super().construct_object(node, deep)
        if not (self.keep_spelling and isinstance(value, int | float) and node.is_unquoted):
            return value
        unquoted = Unquoted(node.value)
        unquoted.value = value
        return unquoted

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping = super().construct_mapping(node, deep)
        lines = {key.value: key.start_mark.line + 1 for key, _ in node.value}
        return {self._placed(key, lines): value for key, value in mapping.items()}

    def _placed(self, key: Any, lines: Mapping[str, int]) -> Any:
        if self.file and isinstance(key, str):
            key = Key(key)
            key.place = f"{self.file}, line {lines[key]}"
        return key

    def flatten_mapping(self, node: Any) -> None:
        super().flatten_mapping(node)
        for index, (key, value) in enumerate(node.value):
            if self.keep_spelling and isinstance(key, yaml.ScalarNode):
                # A new node, since an alias may use the old one as a value.
                node.value[index] = yaml.ScalarNode(f"{_TAG}str", key.value, key.start_mark), value

    def _refuse_duplicates(self, keys: list[yaml.ScalarNode]) -> None:
        seen: dict[str, yaml.Node] = {}
        for key in keys:
            if (first := seen.setdefault(spelling(key.value), key)) is not key:
                problem = f"the key {reprlib.repr(key.value)} is given twice, first on line {first.start_mark.line + 1}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)


def parse_yaml(content: bytes | str, source: str, keep_spelling: bool = False) -> Any:
    """Parse text, or the bytes of the file that `source` names.

    With `keep_spelling`, keys are text, and values may be `Unquoted`, for `Settings` or `read_as` to settle.
    """
    try:
        loader = _Loader(content)
        loader.file, loader.keep_spelling = source if isinstance(content, bytes) else None, keep_spelling
        return loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        raise InputError(f"{source}, line {mark.line + 1}: {error.problem}{_hint(mark.buffer, mark.pointer)}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{source} is not readable YAML: {error.reason} at position {error.position}. Save it as UTF-8 text"
        ) from None
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        # What PyYAML raises for a value that does not fit its !!tag, or an escape beyond Unicode.
        raise InputError(f"{source} is not readable YAML: it has a malformed value ({str(error)[:100]})") from None


def _hint(text: str, position: int) -> str:
    """Name a cause that cannot be seen in an editor."""
    if text.startswith("\t", position):
        return ". Indent with spaces, not tabs"
    before, found, _ = text.partition("\N{NO-BREAK SPACE}")
    return f". Line {len((before + found).splitlines())} has a no-break space: retype it" if found else ""


def spelling(key: Any) -> Any:
    """Return what all ways of writing a key share. A path has only one."""
    return key if isinstance(key, str) and "/" in key else tidy_name(key)


class _Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> Any:
        if not isinstance(data, str):
            return super().represent_data(data)
        # PyYAML would leave 1e6 unquoted, and would write U+0085 so that it reads back as a space.
        style = '"' if "\x85" in data else "'" if _UNQUOTED.fullmatch(data) else None
        return yaml.ScalarNode(f"{_TAG}str", str(data), style=style)


def dump_yaml(values: Mapping[str, Any]) -> str:
    return yaml.dump(dict(values), Dumper=_Dumper, sort_keys=False, allow_unicode=True)
