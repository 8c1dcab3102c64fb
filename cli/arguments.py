"""Arguments that several commands take."""

import os
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option


def count_option(meaning: str) -> Any:
    """An option for a large whole number, which reads `1e6` as configs do."""
    return Option(parser=whole_number, metavar="N", help=meaning)


def whole_number(text: str | int) -> int:
    from ..core.errors import InputError
    from ..core.settings import refuse_ambiguous

    try:
        refuse_ambiguous(str(text))
        number = float(text)
    except InputError as error:
        raise BadParameter(str(error)) from None
    except ValueError:
        number = float("nan")
    # Past this, a float no longer holds every whole number.
    if not number.is_integer() or abs(number) >= 2**53:
        raise BadParameter(f"must be a whole number such as 2000, 1e6 or 1_000_000, not {text!r}")
    return int(number)


AgentName = Annotated[str, Argument(help="A name, a checkpoint, a run folder or package.module:factory.")]
ConfigName = Annotated[
    str | None, Argument(help="A YAML file, or a shipped name such as das or dubh_solus. `dasolus configs` lists them.")
]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings that replace the config's.")]
GameName = Annotated[str | None, Option(help="das, dubh_solus or package.module:Game, unless an agent settles it.")]
GameOptions = Annotated[
    list[str] | None, Option("--option", "-o", metavar="KEY=VALUE", help="A game option; repeatable.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Allow what a file names to run code.")]
Forfeits = Annotated[bool, Option("--forfeits", help="An agent's error or illegal action loses only that game.")]
Dataset = Annotated[bool, Option("--dataset", help="Add observations, masks and rewards to the table of decisions.")]
Prompts = Annotated[bool, Option("--prompts", help="Add prompts, returns and lies to that table.")]
NoPosteriors = Annotated[bool, Option("--no-posteriors", help="Leave them out of that table, which is much quicker.")]
Ray = Annotated[bool, Option("--ray", help="Use every core of this machine, through Ray.")]
RayAddress = Annotated[str | None, Option(metavar="HOST:PORT", help="Use the Ray cluster at this address.")]
Against = Annotated[list[str] | None, Option(metavar="A,B", help="The opponents.")]
Progress = Annotated[Path | None, Option(metavar="FILE", help="Keep finished matches here, and continue from them.")]
SameAgents = Annotated[
    bool, Option("--same-agents", help="Your own agents are unchanged since the stop, so reuse what they played.")
]
Samples = Annotated[int | None, count_option("Actions drawn at each decision of an agent without probabilities.")]


def ray_target(ray: bool, address: str | None) -> bool | str:
    return ray if address is None else address


def parse_options(settings: list[str] | None) -> dict[str, Any]:
    from ..core.config_files import with_overrides
    from ..envs.registry import read_option

    return {name: read_option(name, value) for name, value in with_overrides({}, settings or ()).items()}


def parse_agent(text: str) -> Any:
    """Read a population, as in `{xen: 1, counter: 3}`. Any other text is an agent's name or path."""
    from ..core.errors import InputError
    from ..core.settings import read_as
    from ..core.yaml_files import parse_yaml

    if not text.lstrip().startswith("{") or os.path.exists(text):
        return text
    if text.rstrip().endswith("}"):
        weights = read_as(Any, parse_yaml(text, f"the population {text}", keep_spelling=True))
        if isinstance(weights, dict) and None not in weights.values():
            return weights
    raise InputError(
        f"write a population as {{greedy+honest: 1, random: 3}}, with a space after each colon, not {text}"
    )


def parse_agents(texts: list[str] | None) -> list[Any]:
    """Read each text as one population, or else as names with commas between them."""
    agents = []
    for agent in map(parse_agent, texts or ()):
        is_list = isinstance(agent, str) and not os.path.exists(os.path.expanduser(agent))
        agents += [name.strip() for name in agent.split(",")] if is_list else [agent]
    return agents
