"""A language model from Hugging Face, in this process. It writes a reply, or scores given ones."""

import re
import threading
from functools import lru_cache
from typing import Any

import jinja2.meta
import numpy as np
import torch

from ...core.errors import InputError
from ...core.extras import require
from ...core.files import user_path
from ...envs.text import CUT_OFF, Message, without_system_role
from .likelihoods import Likelihoods
from .service import Completion, without_secrets
from .settings import LocalSampling, LocalSettings

_PROBE = [{"role": "system", "content": "These are the rules."}, {"role": "user", "content": "Play."}]


class LocalModel:
    _lock = threading.Lock()  # A tokenizer takes one thread at a time.

    def __init__(self, name: str, settings: LocalSettings, further: dict[str, Any]) -> None:
        # Many processors only emulate 16-bit numbers, at a tenth of the speed.
        folder, dtype = user_path(name), settings.dtype or ("float32" if settings.device == "cpu" else "auto")
        # Fine-tuning writes new weights under the old name.
        files = sorted(folder.iterdir()) if name and folder.is_dir() else []
        stamps = tuple((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
        pipeline = _load_pipeline(str(folder) if files else name, settings.device, dtype, stamps)
        self._model, self._tokenizer = pipeline.model, pipeline.tokenizer
        self._options: dict[str, Any] = {"max_new_tokens": settings.max_tokens, "do_sample": settings.temperature > 0}
        if settings.temperature:
            self._options["temperature"] = settings.temperature
        sampling = {key: further[key] for key in further if key in LocalSampling.model_fields}
        if not settings.temperature and (unused := sampling.keys() - {"repetition_penalty"}):
            raise InputError(f"at temperature 0 a model does not sample, so it has no {min(unused)}")
        self._options |= LocalSampling.parse(sampling, "the model's settings").model_dump(exclude_none=True)
        self._template_options = self._checked({key: further[key] for key in further if key not in sampling})
        self.has_system_role = self._shows_system_message()
        ends = self._model.generation_config.eos_token_id
        self._ends = np.atleast_1d(self._tokenizer.eos_token_id if ends is None else ends).tolist()
        self._likelihoods = Likelihoods(self._model, self._ends)
        others = self._template_options | settings.model_dump(include={"dtype"}, exclude_defaults=True)
        self.identity = repr((name, stamps, self._options | others))

    def __call__(self, messages: list[Message], replies: list[str] | None = None) -> Completion:
        with self._lock, torch.inference_mode():
            return self._write(self._text_of(messages)) if replies is None else self._score(messages, replies)

    def _write(self, prompt: str) -> Completion:
        given = self._tokenizer(prompt, add_special_tokens=False, return_token_type_ids=False, return_tensors="pt")
        self._check_fits((start := given["input_ids"].shape[1]) + self._options["max_new_tokens"])
        tokens = self._model.generate(**given.to(self._model.device), **self._options)[0, start:].tolist()
        # Special tokens stay in the text, since some of them mark where reasoning ends.
        has_ended = tokens[-1] in self._ends
        text = self._tokenizer.decode(tokens[: len(tokens) - has_ended]) + CUT_OFF * (not has_ended)
        return Completion(text, start, len(tokens))

    def _score(self, messages: list[Message], replies: list[str]) -> Completion:
        """Find the log-probability that the model writes each reply and then ends."""
        prompt, rules = self._text_of(messages), self._text_of([*messages[:-1], messages[-1] | {"content": ""}])
        # A token may span the prompt's end, so each whole text is tokenised.
        whole = [rules, prompt, *(prompt + reply for reply in replies)]
        fixed, own, *texts = map(tuple, self._tokenizer(whole, add_special_tokens=False)["input_ids"])
        self._check_fits(max(map(len, texts)) + 1)
        start = _shared_length(own, *texts)
        known, tails = _shared_length(fixed, own[: start - 1]), [text[start:] for text in texts]
        scores = self._likelihoods.of(own[:known], own[known:start], tails)
        return Completion(scores, len(own), sum(len(tail) + 1 for tail in tails))

    def _text_of(self, messages: list[Message]) -> str:
        return self._rendered(messages if self.has_system_role else without_system_role(messages))

    def _rendered(self, messages: list[Message]) -> str:
        options = {"add_generation_prompt": True, "tokenize": False} | self._template_options
        return str(self._tokenizer.apply_chat_template(messages, **options))

    def _shows_system_message(self) -> bool:
        """Whether the template has a system role. One without it raises an error, or drops the message."""
        try:
            return _PROBE[0]["content"] in self._rendered(_PROBE)
        except jinja2.TemplateError:
            return False

    def _checked(self, options: dict[str, Any]) -> dict[str, Any]:
        """Return the template's options, and refuse any that it does not read."""
        if isinstance(options.get("chat_template_kwargs"), dict):  # As servers take them.
            options |= options.pop("chat_template_kwargs")
        if not options:
            return options
        template = re.sub(r"\{%-?\s*(end)?generation\s*-?%\}", "", self._tokenizer.get_chat_template())  # Not Jinja's.
        parsed = jinja2.Environment(extensions=["jinja2.ext.loopcontrols"]).parse(template)
        read = jinja2.meta.find_undeclared_variables(parsed)
        if unread := options.keys() - (read - {"messages", "add_generation_prompt"}):
            raise InputError(
                f"unknown key {min(unread)!r}: it is no option of the model's chat template, nor a setting of a local "
                f"model, such as {', '.join([*LocalSettings.model_fields, *LocalSampling.model_fields])}"
            )
        return options

    def _check_fits(self, tokens: int) -> None:
        context = getattr(self._model.config.get_text_config(), "max_position_embeddings", None)
        if context and tokens > context:
            raise ValueError(f"a prompt and its reply may take {tokens:,} tokens, and its context holds {context:,}")


def _shared_length(*texts: tuple[int, ...]) -> int:
    """Count the tokens with which all of them start."""
    columns = enumerate(zip(*texts, strict=False))
    return next((place for place, tokens in columns if len(set(tokens)) > 1), min(map(len, texts)))


@lru_cache(maxsize=2)
def _load_pipeline(name: str, device: str, dtype: str, _stamps: object) -> Any:
    """Load a model, or reuse it unless the stamps of its files have changed."""
    transformers = require("transformers", "hf")
    try:
        pipeline = transformers.pipeline("text-generation", name, device=device, dtype=dtype, trust_remote_code=False)
    except Exception as error:
        raise InputError(without_secrets(f"cannot load the model {name!r}: {error}")) from None
    if not pipeline.tokenizer.chat_template:
        raise InputError(f"the model {name!r} has no chat template: name one that is tuned for instructions")
    return pipeline
