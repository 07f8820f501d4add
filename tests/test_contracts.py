"""The order desk's own contracts, through the contract tests that ship in the package."""

import pytest
from toolcheck.testing import contract_tests

from orders.book import OrderBook


@pytest.fixture
def order_book(tmp_path):
    return OrderBook(tmp_path / "orders.db")


test_contract = contract_tests(__file__, deps="order_book")
