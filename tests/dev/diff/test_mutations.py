"""Seeded changes at any depth and behind `$ref`: no break may pass as compatible."""

import copy
import random
from collections import Counter

import pytest
from toolcheck import ContractError, read_contract
from toolcheck._contracts.schema.schema import Schema
from toolcheck._contracts.schema.walk import descendants
from toolcheck._dev.diff.compare import diff_contract
from toolcheck._guard.checks.sources.marks import Marks

from support.mutations import mutated, random_parameters, random_value

pytestmark = pytest.mark.slow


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
        findings = list(diff_contract(old, new))
        rules = {finding.rule for finding in findings if finding.fails}
        assert rules or not refused, (before, after, refused[0])
        for finding in (f for f in findings if f.rule == "arguments-narrowed"):
            assert was_valid(finding.witness) and not is_valid(finding.witness)
        for finding in (f for f in findings if f.rule == "arguments-widened" and f.witness):
            assert is_valid(finding.witness) and not was_valid(finding.witness)
            seen["widened"] += 1
        seen["breaks"] += bool(refused)
        seen["shown"] += bool(refused) and "arguments-narrowed" in rules
        seen["behind a reference"] += bool(refused) and path[:1] == ("$defs",)
        seen["deep"] += bool(refused) and len(path) >= 4
        seen["compatible"] += not rules
    assert min(seen.values()) >= 10, seen
    assert seen["shown"] >= 0.95 * seen["breaks"], seen


def test_a_change_that_frees_a_sampled_value_from_its_source_never_passes():
    rng, freed_count = random.Random(1), 0
    for _ in range(200):
        before = random_parameters(rng)
        for _path, node in descendants(before):
            if node.get("type") in ("string", "integer") and rng.random() < 0.5:
                node["x-from"] = ["user"]
        after = mutated(rng, before)[0] if rng.random() < 0.5 else copy.deepcopy(before)
        if marked := [node for _, node in descendants(after) if "x-from" in node]:
            del rng.choice(marked)["x-from"]
        try:
            old, new = (read_contract({"name": "t", "parameters": p}) for p in (before, after))
        except ContractError:
            continue
        schemas = Schema(old.parameters), Schema(new.parameters)
        was, now = (Marks(schema, "x-from", exempt_defaults=True).find for schema in schemas)
        calls = (random_value(rng, before, before["$defs"]) for _ in range(150))
        valid = (call for call in calls if all(schema.is_valid(call) for schema in schemas))
        if freed := next((call for call in valid if set(was(call)) - set(now(call))), None):
            freed_count += 1
            assert any(finding.fails for finding in diff_contract(old, new)), (before, after, freed)
    assert freed_count >= 20
