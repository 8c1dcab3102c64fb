"""Arguments that several commands take."""

from typing import Annotated, Any

from typer import Argument, Option

Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Settings that replace the config's.")]
GameOptions = Annotated[
    list[str] | None, Option("--option", "-o", metavar="KEY=VALUE", help="A game option; repeatable.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
TrustCode = Annotated[bool, Option("--trust-code", help="Allow what a file names to run code.")]


def parse_options(settings: list[str] | None) -> dict[str, Any]:
    from ..envs.config_files import with_overrides

    return with_overrides({}, settings or ())
