import unittest

from prices import to_cents


class ToCents(unittest.TestCase):
    def test_whole_price(self) -> None:
        self.assertEqual(to_cents("3"), 300)

    def test_no_cent_is_lost(self) -> None:
        self.assertEqual(to_cents("19.99"), 1999)

    def test_half_a_cent_rounds_up(self) -> None:
        self.assertEqual(to_cents("1.005"), 101)
