"""A game as its start and its actions, from which every state follows, and its JSON format."""

import json
import os
import reprlib
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from ..core.errors import InputError, is_whole, tidy_name, whole_between
from ..core.files import (
    MAX_FILE_BYTES,
    MAX_NESTING,
    JsonSyntaxError,
    check_output_file,
    parse_json,
    read_limited,
    starts_document,
    unwrap,
    user_path,
    wrap,
    write_atomically,
)
from ..core.rng import branches, stream
from ..core.settings import Seed, Settings, between
from ..core.yaml_files import parse_yaml
from .game import PLAYERS, Game
from .game_state import GameState
from .registry import make_game, registered_game

FORMAT, FORMAT_VERSION = "dasolus-replay", 3  # Version 2 adds `replies`, and 3 `prompts` and `messages`.
MAX_NAME_LENGTH = 1000
_EXACT_IN_JSON = 2**53  # Many readers round larger numbers.

Message = dict[str, str]
"""A chat message: a dict with its `role` and its `content`."""
_Outcome = Annotated[int, between(-1, 1)]
_Step = Annotated[int, between(1, 2**31)]


class _Stored(Settings):
    env: str
    options: dict[str, Any] = Field(default_factory=dict)
    players: list[Any] | None = None
    seed: Seed = 0
    episode: Annotated[int, between(0, 2**63 - 1)] = 0
    chance: Any = None
    start: dict[str, Any] | None = None
    actions: list[Any]
    replies: dict[_Step, list[str]] | None = None
    prompts: dict[_Step, list[Annotated[int, between(0, 2**31)]]] | None = None  # Places in `messages`.
    messages: list[Message] | None = None
    forfeit: bool = False
    outcome: tuple[_Outcome, _Outcome] | None = None
    checksum: str | None = None


def _write_record(content: dict[str, Any]) -> str:
    """Write JSON with one key to a line, leaving out those that have their defaults."""
    kept = {key: value for key, value in content.items() if value != _Stored.model_fields[key].default}
    if kept.get("seed", 0) > _EXACT_IN_JSON:
        kept["seed"] = str(kept["seed"])
    document, longest = wrap(kept, FORMAT, FORMAT_VERSION), MAX_FILE_BYTES
    while True:
        text = "{\n" + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in document.items()) + "\n}\n"
        if len(text) <= MAX_FILE_BYTES or "replies" not in kept or not longest:
            return text
        longest = longest * 3 // 4  # A file past the limit would not open again.
        document["replies"] = {step: [_ending(each, longest) for each in own] for step, own in kept["replies"].items()}
        if "messages" in kept:
            document["messages"] = [each | {"content": _ending(each["content"], longest)} for each in kept["messages"]]


def _ending(reply: str, longest: int) -> str:
    """Shorten a reply to its end, where the action is."""
    return reply if len(reply) <= longest else "\u2026" + reply[len(reply) - longest :]


def _read_record(text: str | bytes, source: str) -> _Stored:
    document = _tidied(_parse(text, source), source)
    if isinstance(document, dict) and isinstance(document.get("format"), str):
        document["format"] = document["format"].lower()
    return _Stored.parse(unwrap(document, FORMAT, FORMAT_VERSION, source), source)


class _Pairs(list[tuple[Any, Any]]):
    """A JSON object before its keys have been checked."""


def _parse(text: str | bytes, source: str) -> Any:
    try:
        return parse_json(text, source, _Pairs)
    except JsonSyntaxError as error:
        fault = error
    try:
        # A record edited by hand may have comments, trailing commas or 1_000, which YAML reads.
        return parse_yaml(text, source)
    except InputError as error:
        raise InputError(f"{fault}. Nor is it YAML ({error})") from None


def _tidied(value: Any, source: str, place: str = "", depth: int = 0) -> Any:
    """Put keys in lower case and make whole numbers ints. Refuse repeated keys and deep nesting."""
    if depth > MAX_NESTING:
        raise InputError(f"{source} is nested more than {MAX_NESTING} levels deep")
    if isinstance(value, _Pairs | dict):
        tidied = {}
        for key, inner in value.items() if isinstance(value, dict) else value:
            name = tidy_name(str(key))
            if name in tidied:
                raise InputError(f"{source}: the key {reprlib.repr(place + name)} is given twice")
            tidied[name] = _tidied(inner, source, f"{place}{name}.", depth + 1)
        return tidied
    if isinstance(value, list):
        return [inner if is_whole(inner) else _tidied(inner, source, place, depth + 1) for inner in value]
    is_exact = isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_IN_JSON
    return int(value) if is_exact else value


class Replay:
    """One game or Das series, finished or not, as its start and its actions.

    It is checked against the rules as it is made. Its length is its number of actions.

    Args:
        game: A name, or an env's or a batch's `game`, which also gives the options.
        actions: Action ids in the order of the AEC env. They stop where the game does.
        seed: The game starts as `env.reset(seed=seed)` does.
        chance: The `hands` or `rolls` that the reset fixed.
        players: Names for the two seats.
        forfeit: Whether the last action may be illegal, or None for two illegal ones where both players act at once.
        episode: For a later game of that seed, the number of plain `reset()` calls since the seeded one.
        start: A state that takes the place of `seed` and `episode`. It cannot be given with `chance`.
        replies: A language model's words, by the step that they decided, counted from 1.
        prompts: Likewise the messages that its last reply answered, where they were not the standard prompt.

    Raises:
        InputError: An action is illegal, or comes after the end. The message names the step.
    """

    def __init__(
        self,
        game: Game | str,
        actions: Iterable[Any],
        *,
        seed: int = 0,
        chance: Any = None,
        players: Sequence[str] | None = None,
        forfeit: bool = False,
        episode: int = 0,
        start: GameState | None = None,
        replies: Mapping[int, Sequence[str]] | None = None,
        prompts: Mapping[int, Sequence[Message]] | None = None,
    ) -> None:
        self.game = game if isinstance(game, Game) else make_game(game)
        self.players = _checked_names(PLAYERS if players is None else players)
        self.seed = whole_between("the seed", seed, 0, 2**64 - 1)
        self.episode = whole_between("the episode", episode, 0, 2**63 - 1)
        self._is_dealt = start is None
        if start is None:
            start = GameState.start(self.game, branches(stream(self.seed, "env"), 0), self.episode, chance)
        elif chance is not None:
            raise InputError("give start or chance, not both: a state brings its own")
        else:
            start = GameState.copy_for(self.game, start)
        self.chance = None if chance is None else np.asarray(chance).tolist()
        self._first, self._last = start, start.clone()
        self.forfeit = False
        given = list(actions)
        self.actions = [
            self._take(step, action, forfeit and step == len(given)) for step, action in enumerate(given, 1)
        ]
        self.replies = _checked_replies({} if replies is None else replies, len(self.actions))
        prompts = {} if prompts is None else prompts
        if not isinstance(prompts, Mapping) or prompts.keys() - self.replies.keys():
            raise InputError(f"prompts must map steps that have replies to messages, not {reprlib.repr(prompts)}")
        self.prompts = {int(step): checked_messages(own, "a prompt must be") for step, own in prompts.items()}

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        return f"<Replay of {self.game.env_id}: {self.players[0]!r} against {self.players[1]!r}, {len(self)} steps>"

    def _repr_svg_(self) -> str | None:
        return self._last._repr_svg_()

    def states(self) -> Iterator[GameState]:
        """Yield the first state, then the state after each action. Each is the caller's own copy."""
        state = self._first.clone()
        yield state.clone()
        for action in self.actions:
            state.apply_recorded(action)
            yield state.clone()

    @property
    def final_state(self) -> GameState:
        """A copy of the state after the last action."""
        return self._last.clone()

    @property
    def outcome(self) -> tuple[int, int] | None:
        """By seat: 1 won, 0 drawn, -1 lost. None if the game is unfinished."""
        first, second = self._last.records["outcome"][0].tolist()
        return (first, second) if self._last.over else None

    def to_json(self) -> str:
        """Return the record as JSON text."""
        content: dict[str, Any] = {"env": self.game.env_id, "options": self.game.stored_option_values()}
        content["players"] = self.players
        if self._is_dealt:
            content |= {"seed": self.seed, "episode": self.episode, "chance": self.chance}
        else:
            content |= {"start": json.loads(self._first.to_json())}
        ending = {"forfeit": self.forfeit, "outcome": self.outcome, "checksum": self._checksum()}
        content |= {"actions": self.actions, "replies": self.replies or None}
        if self.prompts:  # Each message is stored once, since most prompts start with the same rules.
            places: dict[tuple[str, str], int] = {}
            content["prompts"] = {
                step: [places.setdefault((each["role"], each["content"]), len(places)) for each in own]
                for step, own in self.prompts.items()
            }
            content["messages"] = [{"role": role, "content": text} for role, text in places]
        return _write_record(content | ending)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
        """Write the record as a JSON file, and return its path.

        Args:
            path: The file to write. One that exists is replaced only if it holds a replay.
            overwrite: Replace it whatever it holds.
        """
        file = user_path(path)
        check_output_file(file, "a replay", lambda start: starts_document([FORMAT], start), overwrite)
        write_atomically(file, self.to_json())
        return file

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a replay from a file, and check it by playing it through.

        Args:
            path: What `save` wrote.
        """
        return cls.from_json(read_limited(user_path(path)), str(path))

    @classmethod
    def from_json(cls, text: str | bytes, source: str = "the replay") -> Self:
        """Read a replay from text, and check it by playing it through.

        Args:
            text: What `to_json` returned.
            source: What error messages call the text.
        """
        stored = _read_record(text, source)
        try:
            game = registered_game(stored.env)(stored.options)
            start = (
                None if stored.start is None else GameState.from_json(type(game), json.dumps(stored.start, default=str))
            )
            messages, prompts = dict(enumerate(stored.messages or ())), stored.prompts or {}
            replay = cls(
                game,
                stored.actions,
                seed=stored.seed,
                chance=stored.chance,
                players=stored.players,
                forfeit=stored.forfeit,
                episode=stored.episode,
                start=start,
                replies=stored.replies,
                prompts={step: [messages.get(place, {}) for place in own] for step, own in prompts.items()},
            )
            replay._check_ending(stored)
        except InputError as error:
            raise InputError(f"{source}: {error}") from None
        return replay

    def _take(self, step: int, action: Any, may_forfeit: bool) -> int | None:
        state = self._last
        try:
            if state.over:
                raise InputError("the game is already over")
            action = None if action is None and may_forfeit else self.game.action_id(action)
            self.forfeit = may_forfeit and action not in state.legal_actions()
            state.apply_recorded(action, self.forfeit)
        except InputError as error:
            raise InputError(f"step {step}: {error}") from None
        return action

    def _check_ending(self, stored: _Stored) -> None:
        """Compare the outcome and the checksum, since damage can leave every action legal."""
        if stored.outcome is not None and self.outcome is None:
            raise InputError(f"step {len(self) + 1} is missing: the record has an outcome, but the game is not over")
        if stored.outcome is not None and stored.outcome != self.outcome:
            raise InputError(
                f"step {len(self)}: the game ends with the outcome {self.outcome}, not the recorded {stored.outcome}"
            )
        if stored.checksum is not None and stored.checksum.lower() != self._checksum():
            raise InputError(
                f"step {len(self)}: the position is not the one recorded, so the start or an action has changed. "
                "If that is meant, remove the key 'checksum'"
            )

    def _checksum(self) -> str:
        return f"crc32:{zlib.crc32(self._last.vector().astype('<i2').tobytes()):08x}"


def _checked_names(players: Sequence[str]) -> tuple[str, str]:
    is_pair = isinstance(players, list | tuple) and len(players) == 2
    if not is_pair or not all(isinstance(name, str) and len(name) <= MAX_NAME_LENGTH for name in players):
        raise InputError(
            f"players must be two names of at most {MAX_NAME_LENGTH:,} characters, not {reprlib.repr(players)}"
        )
    return players[0], players[1]


def checked_messages(given: Any, what: str) -> list[Message]:
    """Return a copy of a user's chat messages."""
    messages = []
    for each in given if isinstance(given, list | tuple) and given else [None]:
        match each:
            case {"role": str(role), "content": str(content), **others} if not others:
                messages.append({"role": role, "content": content})
            case _:
                raise InputError(f"{what} a list of {{'role': text, 'content': text}}, not {reprlib.repr(given)}")
    return messages


def _checked_replies(replies: Mapping[int, Sequence[str]], steps: int) -> dict[int, list[str]]:
    if not isinstance(replies, Mapping) or not all(
        isinstance(own, list | tuple) and all(isinstance(each, str) for each in own) for own in replies.values()
    ):
        raise InputError(f"replies must map steps to lists of strings, not {reprlib.repr(replies)}")
    return {whole_between("the step of a reply", step, 1, steps): list(own) for step, own in replies.items()}
