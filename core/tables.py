"""Tables of results, as text, HTML and LaTeX. Whatever a cell holds is shown as text."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions

from .console import console, printable, say

_GAP = 3  # Between two columns of text.
_LATEX_SYMBOLS = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
_LATEX_SYMBOLS |= {"<": "textless", ">": "textgreater"}
_MATH_NAMES = "alpha beta gamma delta epsilon eta theta kappa lambda mu pi rho sigma tau phi omega Delta leq geq approx"
_LATEX_MATH = dict(zip("αβγδεηθκλμπρστφωΔ≤≥≈", _MATH_NAMES.split(), strict=True))  # pdfLaTeX lacks them as text.
_LATEX_ESCAPES = str.maketrans(
    {letter: rf"\{name}{{}}" for letter, name in _LATEX_SYMBOLS.items()}
    | {letter: rf"$\{name}$" for letter, name in _LATEX_MATH.items()}
    | {letter: rf"\{letter}" for letter in "&%$#_{}"}
)


def _latex(cell: object) -> str:
    text = printable(cell, "utf-8").translate(_LATEX_ESCAPES)
    text = re.sub(r"(?<![\w-])-(?=\d)", "$-$", text)
    text = re.sub(r"-(?=-)", "-{}", text)  # Or TeX would join them into a dash.
    return "{}" * text.startswith(("[", "*")) + text  # Or the row before would take it as an argument.


class Tabular:
    """A result that shows its tables at the prompt and in a notebook."""

    def display(self) -> Iterable["Part"]:
        """Yield the tables and the lines of text around them, as a command prints them."""
        raise NotImplementedError

    @property
    def tables(self) -> list["Table"]:
        """Its tables, whole and in order."""
        return [part for part in self.display() if isinstance(part, Table)]

    def to_latex(self) -> str:
        """Return its tables as `tabular` environments, which need the package `booktabs`."""
        return "\n".join(table.to_latex() for table in self.tables)

    def __repr__(self) -> str:
        parts = (f"\n{part!r}\n" if isinstance(part, Table) else printable(part) for part in self.display())
        return "\n".join(parts).replace("\n\n\n", "\n\n").strip("\n")

    def _repr_html_(self) -> str:
        return _html_block(
            part._repr_html_() if isinstance(part, Table) else f"<p>{html.escape(printable(part, 'utf-8'))}</p>"
            for part in self.display()
        )


def _html_block(parts: Iterable[str]) -> str:
    """Join HTML under the classes that keep Jupyter from reading dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


@dataclass(frozen=True, repr=False)
class Table:
    """One table of a result.

    Attributes:
        headings: One for each column.
        rows: The cells, each shown by `str`.
        numbers: The columns that are aligned on the right.
        labels: If above 0, a table that is too wide for the console is printed in pieces, which all start with so many
            columns. HTML and LaTeX have it whole.
    """

    headings: Sequence[str]
    rows: Sequence[Sequence[object]]
    numbers: Sequence[int] = ()
    labels: int = 0

    def to_latex(self) -> str:
        """Return it as a `tabular` environment, which needs the package `booktabs`."""
        head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (self.headings, *self.rows))
        start = r"\begin{tabular}{" + "".join(side[0] for side in self._sides) + "}"
        return "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])

    @property
    def _sides(self) -> list[Literal["left", "right"]]:
        return ["right" if column in self.numbers else "left" for column in range(len(self.headings))]

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[rich.table.Table]:
        cells = [list(map(printable, row)) for row in (self.headings, *self.rows)]
        for columns in self._pieces(cells, options.max_width):
            table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
            for column in columns:
                table.add_column(cells[0][column], justify=self._sides[column], overflow="fold")
            for row in cells[1:]:
                table.add_row(*(row[column] for column in columns if column < len(row)))
            yield table

    def _pieces(self, cells: list[list[str]], width: int) -> list[list[int]]:
        """Return the columns of each piece. Under long labels they have a few all the same, and the labels fold."""
        columns = list(range(len(self.headings)))
        if not self.labels:
            return [columns]
        widths = [max(map(cell_len, column)) + _GAP for column in zip(*cells, strict=True)]
        across = max((width - sum(widths[: self.labels])) // max(widths[self.labels :]), 4)
        return [columns[: self.labels] + columns[first : first + across] for first in columns[self.labels :: across]]

    def __repr__(self) -> str:
        lines = console().render_lines(self, pad=False)
        return "\n".join("".join(piece.text for piece in line).rstrip() for line in lines).strip("\n")

    def _repr_html_(self) -> str:
        def cells(tag: str, row: Sequence[object]) -> Iterator[str]:
            for side, cell in zip(self._sides, row, strict=False):
                yield f'<{tag} style="text-align: {side}">{html.escape(printable(cell, "utf-8"))}</{tag}>'

        body = "".join(f"<tr>{''.join(cells('td', row))}</tr>" for row in self.rows)
        head = "".join(cells("th", self.headings))
        return _html_block([f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"])


Part: TypeAlias = str | Table


def show(parts: Iterable[Part]) -> None:
    """Print tables and lines of text."""
    for part in parts:
        if isinstance(part, Table):
            console().print(part)
        else:
            say(part)
