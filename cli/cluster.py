"""The arguments that move a command's work to Ray."""

from typing import Annotated

from typer import Option

Ray = Annotated[bool, Option("--ray", help="Use every core of this machine, through Ray.")]
RayAddress = Annotated[str | None, Option(metavar="HOST:PORT", help="Use the Ray cluster at this address.")]


def where(ray: bool, address: str | None) -> bool | str:
    return ray if address is None else address
