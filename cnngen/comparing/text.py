"""A comparison for a terminal."""

from typing import Any

from ..emit.text import printable
from ..review.text import aligned, bullets, section
from .tables import outcome_tables, training_tables, verdict


def comparison_text(found: dict[str, Any]) -> str:
    lines = []
    for table in training_tables(found) + outcome_tables(found):
        cells = [[f"{cell.text} ({cell.bounds})" if cell.bounds else cell.text for cell in row] for row in table.rows]
        rows = [list(map(printable, row)) for row in (table.headings, *cells)]
        heading = printable(f"{table.title}. {table.note}" if table.note else table.title)
        lines += section(heading, aligned(rows, 1 if table.is_figures else len(table.headings)))
    lines += section("Notes", bullets(found["notes"]))
    return "\n".join([*lines[1:], *(["", printable(answer)] if (answer := verdict(found)) else [])])
