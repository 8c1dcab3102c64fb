"""Which runs a sweep holds, and where."""

import json
import math
import re
import reprlib
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import JsonValue, model_validator

from ...core.errors import InputError, advice
from ...core.files import json_text, partial_paths, read_document, wrap
from ...core.migrations import migrated_key, migrated_overrides
from ...core.settings import Seed, Settings
from ...core.yaml_files import parse_yaml
from ..config import plain_value

PLAN = "sweep.json"
MAX_RUNS = 1000
_FORMAT, _FORMAT_VERSION = "dasolus-sweep", 1


class Setting(NamedTuple):
    """One combination of the varied values."""

    values: dict[str, Any]
    runs: dict[int, Path]  # By seed.
    overrides: list[str]


class Plan(Settings):
    seeds: list[Seed]
    vary: dict[str, list[JsonValue]]
    _is_stored: bool = False  # It may then have old keys within its values.

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        lists: dict[str, list[Any]] = {"seeds": self.seeds, **self.vary}
        if (runs := math.prod(map(len, lists.values()))) > MAX_RUNS:
            raise InputError(f"{runs:,} runs are over the limit of {MAX_RUNS:,}")
        for key, values in lists.items():
            if not values or len({json.dumps(value, sort_keys=True) for value in values}) < len(values):
                raise InputError(f"{key} needs at least one value, and none twice")
        return self

    def settings(self, folder: Path) -> list[Setting]:
        choices, settings = list(product(*self.vary.values())), []
        for number, choice in enumerate(choices, 1):
            values = dict(zip(self.vary, choice, strict=True))
            words = "_".join(f"{key.split('.')[-1]}-{value}" for key, value in values.items())
            stem = re.sub(r"[^\w.-]+", "_", words, flags=re.ASCII).replace("-_", "-")[:60].rstrip("._")
            parent = folder / f"{number:0{len(str(len(choices)))}}_{stem}" if values else folder
            pairs = migrated_overrides(values) if self._is_stored else values.items()
            overrides = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in pairs]
            settings.append(Setting(values, {seed: parent / f"seed_{seed}" for seed in self.seeds}, overrides))
        return settings

    def as_text(self) -> str:
        return json_text(wrap(self.model_dump(mode="json"), _FORMAT, _FORMAT_VERSION))

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (path := folder / PLAN).is_file():
            if partial_paths(path):
                again = advice("call sweep again as before", "give the command that started it again")
                raise InputError(f"{folder} was stopped before any run began: {again}")
            raise InputError(f"{folder} is not a sweep's folder: it has no {PLAN}")
        plan = cls.parse(read_document(path, _FORMAT, _FORMAT_VERSION), str(path))
        plan._is_stored = True
        return plan.model_copy(update={"vary": {migrated_key(key): values for key, values in plan.vary.items()}})


def parse_seeds(text: str) -> list[int]:
    """Parse seeds and ranges, such as `0-4,10`."""
    seeds: list[int] = []
    for part in text.split(","):
        found = re.fullmatch(r"\s*(\d{1,20})\s*(?:-\s*(\d{1,20})\s*)?", part)
        if not found or int(found[2] or found[1]) < int(found[1]):
            raise InputError(f"seeds must look like 0,1,2 or 0-4, not {reprlib.repr(text)}")
        first, last = int(found[1]), int(found[2] or found[1])
        if len(seeds) + last - first >= MAX_RUNS:
            raise InputError(f"these seeds are over the limit of {MAX_RUNS:,} runs")
        seeds += range(first, last + 1)
    return seeds


def parse_variations(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Parse `KEY=A,B` for each key. The values are read as the items of a YAML list."""
    variations = {}
    for text in texts:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not equals or not key:
            raise InputError(f"a variation must look like KEY=A,B, not {reprlib.repr(text)}")
        if key in variations:
            raise InputError(f"{key} is varied twice: give all of its values at once, as {key}=A,B")
        spelled = parse_yaml(f"[{values}]", f"the values of {key}", keep_spelling=True)
        variations[key] = [plain_value(key, value) for value in spelled]
    return variations
