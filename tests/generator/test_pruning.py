"""Cutting unused features and names from the runtime's source."""

import ast
from textwrap import dedent

import black
import pytest

from cnngen.emit.pruning import with_features, with_names

SOURCE = dedent('''\
    """A module."""

    import os
    from math import ceil, floor

    LIMIT = 3  # of things


    # It is cached.
    @staticmethod
    def first():
        return floor(LIMIT)


    def second(values):
        # only: group
        # Groups come first.
        for value in values:
            print(value)

        # only: rename or drop
        values = ceil(values)
        # only: not group
        values += 1
        return [
            values,
            # only: group
            os.sep,
        ]


    LAST = second
    ''')


@pytest.mark.parametrize(
    ("features", "kept"),
    [([], {"+= 1"}), (["group"], {"Groups come", "print", "os.sep"}), (["drop"], {"ceil(", "+= 1"})],
)
def test_marked_code_stays_only_for_its_features(features, kept):
    source = with_features(SOURCE, features)
    assert {part for part in ("Groups come", "print", "os.sep", "ceil(", "+= 1", "only") if part in source} == kept
    assert black.format_str(source, mode=black.Mode()) == source


def test_other_names_go_with_their_comments_and_imports():
    source = with_names(SOURCE, ast.parse(SOURCE), {"floor", "LAST"})
    assert source == '"""A module."""\n\nfrom math import floor\n\nLAST = second\n'


@pytest.mark.parametrize(
    ("features", "body"), [([], ["return [1]"]), (["group"], ["found = [1]", "found += [2]", "return found"])]
)
def test_a_name_that_only_dropped_code_needed_goes(features, body):
    source = "def f():\n    found = [1]\n    # only: group\n    found += [2]\n    return found\n"
    assert [line.strip() for line in with_features(source, features).splitlines()[1:]] == body
