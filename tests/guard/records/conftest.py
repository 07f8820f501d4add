import time

import pytest
from toolcheck._store import records

from support.ledger import Ledger


@pytest.fixture
def ledger(tmp_path, store):
    ledger = Ledger(tmp_path, store)
    yield ledger
    ledger.close()


@pytest.fixture
def pass_time(monkeypatch):
    """Moves the store's clock forward by some seconds."""
    passed = []
    monkeypatch.setattr(records, "now", lambda: time.time() + sum(passed))
    return passed.append
