"""The comparison of answers lets no wrong value, row or order through."""

import math
import unittest
from datetime import date
from decimal import Decimal

import duckdb

from howdah_bench.compare import Answer, difference
from howdah_bench.engines.engine import Row
from howdah_bench.engines.howdah import parse_row
from howdah_bench.oracle import sort_columns


class Values(unittest.TestCase):
    def test_jsonl_row_matches_the_oracles_types(self) -> None:
        row = parse_row(b'{"a":1,"a":2.50,"f":0.3,"d":"2024-01-31","n":null,"x":"NaN"}')
        wanted = (1, Decimal("2.5"), 0.1 + 0.2, date(2024, 1, 31), None, math.nan)
        self.assertIsNone(difference([row], Answer([wanted], ())))

    def test_wrong_value_is_caught(self) -> None:
        cases = [
            (10**18 + 1, 10**18),
            (Decimal("123456789012345.68"), Decimal("123456789012345.67")),
            (0.1, Decimal("0.1")),
            (Decimal("1.00000001"), 1.0),
            (1e-20, 0.0),
            ("1.0", 1.0),
            (1.0, math.nan),
            ("1", 1),
            (True, 1),
            (None, 0),
            ("a ", "a"),
            ("2024-01-30", date(2024, 1, 31)),
        ]
        for value, wanted in cases:
            with self.subTest(value=value, wanted=wanted):
                self.assertIsNotNone(difference([(value,)], Answer([(wanted,)], ())))


A, B, C = (1, "a"), (1, "b"), (2, "c")


def against_abc(rows: list[Row], sorted_by: tuple[int, ...] | None) -> str | None:
    return difference(rows, Answer([A, B, C], sorted_by))


class Rows(unittest.TestCase):
    def test_missing_extra_and_doubled_rows_are_caught(self) -> None:
        self.assertEqual(against_abc([A, B], ()), "2 rows, not 3")
        self.assertEqual(against_abc([A, B, C, C], ()), "4 rows, not 3")
        self.assertEqual(against_abc([A, A, C], (0,)), "row 2 is (1, 'a'), not (1, 'b')")

    def test_missing_column_is_caught(self) -> None:
        self.assertEqual(against_abc([A, B, (2,)], ()), "row 3 is (2), not (2, 'c')")

    def test_only_tied_rows_may_change_places(self) -> None:
        self.assertIsNone(against_abc([B, A, C], (0,)))
        self.assertIsNone(against_abc([C, B, A], ()))
        self.assertIsNotNone(against_abc([A, C, B], (0,)))
        self.assertIsNotNone(against_abc([B, A, C], (0, 1)))
        self.assertIsNotNone(against_abc([B, A, C], None))

    def test_sort_columns_are_known_only_when_all_are_in_the_result(self) -> None:
        cases = {
            "": (),
            "ORDER BY Total DESC, a LIMIT 3": (1, 0),
            "ORDER BY a, b": None,
            "ORDER BY a + 1": None,
        }
        with duckdb.connect() as connection:
            for clause, columns in cases.items():
                sql = f"SELECT a, a + b AS total FROM (VALUES (1, 2)) t(a, b) {clause}"
                self.assertEqual(sort_columns(connection, sql), columns, clause)
