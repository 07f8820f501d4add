"""Seeded changes at any depth and behind `$ref`: no break may pass as compatible."""

import random
from collections import Counter

import pytest
from toolcheck import ContractError, read_contract
from toolcheck._diff.compare import diff_contracts
from toolcheck._schema.schema import Schema

from support.mutations import mutated, random_parameters, random_value


@pytest.mark.slow
def test_a_change_that_refuses_a_sampled_call_is_never_called_compatible():
    rng, seen = random.Random(1), Counter()
    for _ in range(400):
        before = random_parameters(rng)
        after, path = mutated(rng, before)
        try:
            old, new = (read_contract({"name": "t", "parameters": p}) for p in (before, after))
        except ContractError:
            continue
        was_valid, is_valid = Schema(old.parameters).is_valid, Schema(new.parameters).is_valid
        calls = [random_value(rng, before, before["$defs"]) for _ in range(150)]
        refused = [call for call in calls if was_valid(call) and not is_valid(call)]
        findings = list(diff_contracts({"t": old}, {"t": new}))
        rules = {finding.rule for finding in findings if finding.fails}
        assert rules or not refused, (before, after, refused[0])
        for finding in (f for f in findings if f.rule == "arguments-narrowed"):
            assert was_valid(finding.witness) and not is_valid(finding.witness)
        seen["breaks"] += bool(refused)
        seen["shown"] += bool(refused) and "arguments-narrowed" in rules
        seen["behind a reference"] += bool(refused) and path[:1] == ("$defs",)
        seen["deep"] += bool(refused) and len(path) >= 4
        seen["compatible"] += not rules
    assert min(seen.values()) >= 10, seen
    assert seen["shown"] >= 0.95 * seen["breaks"], seen
