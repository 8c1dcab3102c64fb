"""Text that is safe in a table's cell."""

FORMULA_STARTS = "=+-@\t\r"  # A spreadsheet runs a cell that starts with one of these.


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # A folder's name need not be UTF-8.
