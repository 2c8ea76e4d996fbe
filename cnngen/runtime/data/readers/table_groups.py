"""Finds the column of a table that evidently says which images belong together."""

import re

from .table_cells import is_flag
from .table_text import Table

# Things of which a data set has several images, the broadest first. All but the first three need "id" after them.
GROUP_WORDS = (
    *("patient", "subject", "participant"),
    *("person", "animal", "donor", "case", "study", "lesion", "video", "slide"),
)
ID_ENDING = r"[\s_-]*(id|uid|no|nr|num|number|code)\.?"


def evident_group(table: Table, columns: list[int]) -> str | None:
    """The heading of one of `columns`, such as patient_id."""
    for word in GROUP_WORDS:
        for column in columns:
            match = re.fullmatch(rf"{word}({ID_ENDING}|[\s_-]*name)?", table.headings[column], re.IGNORECASE)
            cells = set(table.cells(column)) - {""} if match else set()
            # A column of 0 and 1 called "person" is a label, and so may be one of names called "animal".
            is_id = match and (match[1] or (word in GROUP_WORDS[:3] and not all(map(is_flag, cells))))
            if is_id and len(cells) > 1:
                return table.headings[column]
    return None
