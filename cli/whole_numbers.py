"""A parser for options that take a large whole number, which reads `1e6` as configs do."""

from typer import BadParameter


def whole_number(text: str | int) -> int:
    try:
        number = float(text)
    except ValueError:
        number = float("nan")
    # Past this, a float no longer holds every whole number.
    if not number.is_integer() or abs(number) >= 2**53:
        raise BadParameter(f"must be a whole number such as 2000, 1e6 or 1_000_000, not {text!r}")
    return int(number)
