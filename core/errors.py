"""The errors that the command prints without a traceback."""


class InputError(ValueError):
    """A mistake in what the caller gave. The message names the cause."""


class IllegalActionError(InputError):
    """An action that exists, but that the mask does not offer now."""


class TrainingError(RuntimeError):
    """A run cannot go on. What it has saved is unharmed."""


class AgentError(RuntimeError):
    """An agent raised, or returned something that is not a legal action."""


class ServiceError(AgentError):
    """A language model could not be called. That is no fault of its play, so it never loses a game."""
