"""Language models by name: at an OpenAI-compatible address, or from Hugging Face in this process."""

from typing import Any

from ...core.errors import InputError
from ...envs.game import Game
from .agent import ChatAgent
from .remote import HOW_TO_GIVE_A_KEY, RemoteModel
from .scoring import ScoringAgent
from .service import without_secrets
from .settings import ChatSettings, LocalSampling, LocalSettings, RemoteSettings, parse_name


def load_model(name: str, game: Game, seed: int | None, keywords: dict[str, Any]) -> ChatAgent:
    _refuse_key_in(name, {})
    model, own, given, cache, further = parse_name(name, keywords)
    chat = ChatSettings.parse(given, "the model's settings")
    if isinstance(own, RemoteSettings):
        if chat.constrained and "response_format" in further:
            raise InputError("a constrained model's response_format is the schema of its legal replies: give one only")
        remote = RemoteModel(model, own, further)
        _refuse_key_in(name, remote.keys)
        agent = ChatAgent(remote, seed=seed, cache=cache, **given)
        agent.service.keys = remote.keys
    else:
        agent = _local_agent(model, own, chat, further, seed=seed, cache=cache, **given)
    agent.model_settings |= own.model_dump(include={"temperature", "max_tokens", "dtype"}, exclude_unset=True) | further
    agent.service.keeps_unfinished = cache is None
    return agent.playing(game)


def _local_agent(
    model: str, own: LocalSettings, chat: ChatSettings, further: dict[str, Any], /, **keywords: Any
) -> ChatAgent:
    from .local import LocalModel  # It imports torch.

    if chat.concurrency > 1 and "concurrency" in keywords:
        raise InputError("a local model answers one prompt at a time, so its concurrency is 1: serve it for more")
    if "check_prompt_tokens" in keywords:
        raise InputError("check_prompt_tokens is for a server: a local model refuses a prompt that does not fit")
    keywords |= {"concurrency": 1, "check_prompt_tokens": False}
    if not chat.constrained:
        return ChatAgent(LocalModel(model, own, further), **keywords)
    if unused := {*own.model_fields_set, *further} & {"max_tokens", *LocalSampling.model_fields}:
        raise InputError(f"a constrained local model scores whole replies and writes none, so it has no {min(unused)}")
    agent = ScoringAgent(LocalModel(model, own, further), temperature=own.temperature, **keywords)
    agent.known_scores = {}  # Its weights stay as they are.
    return agent


def _refuse_key_in(name: str, keys: dict[str, str]) -> None:
    if without_secrets(name, keys) != name:
        raise InputError(f"a model's name must not hold a key, since names reach reports: {HOW_TO_GIVE_A_KEY}")
