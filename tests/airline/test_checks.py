"""Each check of the airline's contracts stops a call that breaks its rule, and no lawful one."""

import functools
from pathlib import Path

import pytest
from toolcheck import load_contracts
from toolcheck._contracts.rules import rules_of, run


@functools.cache
def rules():
    return rules_of(load_contracts(Path(__file__).with_name("schemas")).values())


def flights(*numbers, date="2024-05-20"):
    return [{"flight_number": number, "date": date} for number in numbers]


def offer(number):
    return {"flight_number": number, "status": "available", "prices": {"economy": 100}}


def paying(*ids, amount=180):
    return {"payment_methods": [{"payment_id": each, "amount": amount} for each in ids]}


ONE = [{"first_name": "A", "last_name": "B", "dob": "1990-01-01"}]
ROUTE = {"origin": "AAA", "destination": "BBB"}
TRIP = ROUTE | {"flight_type": "one_way", "cabin": "economy", "passengers": ONE, "insurance": "yes"}
TRIP |= {"user_id": "u", "total_baggages": 2, "nonfree_baggages": 1}
RESERVATION = TRIP | {"flights": [flights("F1")[0] | ROUTE], "created_at": "2024-05-14T14:59:00"}
METHODS = {"gift_card_1": {}, "certificate_1": {}}
ANSWERS = {
    "get_user_details": {
        "membership": "regular",
        "reservations": ["R"],
        "payment_methods": METHODS,
    },
    "search_direct_flight": [offer("F1"), offer("F2")],
    "search_onestop_flight": [[offer("F3"), offer("F4")]],
}
CHANGE = {"reservation_id": "R", "payment_id": "gift_card_1"}
BOOK, FLY, BAGS = "book_reservation", "update_reservation_flights", "update_reservation_baggages"
LAWFUL = {
    BOOK: TRIP | {"flights": flights("F1")} | paying("gift_card_1"),
    FLY: CHANGE | {"cabin": "economy", "flights": flights("F2")},
    BAGS: CHANGE | {"total_baggages": 3, "nonfree_baggages": 2},
    "update_reservation_passengers": {"reservation_id": "R", "passengers": ONE},
    "cancel_reservation": {"reservation_id": "R"},
    "send_certificate": {"user_id": "u", "amount": 50},
}
TWO_FARES, PAST = paying("gift_card_1", amount=280), flights("F1", date="2024-05-14")
CASES = [
    *((tool, {}, {}, None) for tool in LAWFUL),
    (BOOK, {"passengers": ONE * 6}, {}, "five_passengers"),
    (BOOK, paying("certificate_1", "certificate_2"), {}, "payment_mix"),
    (BOOK, {"flights": PAST}, {}, "not_in_the_past"),
    (BOOK, paying("gift_card_2"), {}, "payments_in_profile"),
    (BOOK, {"nonfree_baggages": 0}, {}, "bags_charged"),
    (BOOK, {"insurance": "no"}, {}, "direct_fare"),
    (BOOK, {"flights": flights("F3", "F4")}, {}, "connecting_fare"),
    (BOOK, {"flights": flights("F3", "F4")} | TWO_FARES, {}, None),
    (BOOK, {"flights": flights("F1", "F2"), "flight_type": "round_trip"}, {}, "return_fare"),
    (BOOK, {"flights": flights("F1", "F2"), "flight_type": "round_trip"} | TWO_FARES, {}, None),
    (FLY, {}, {"cabin": "basic_economy"}, "basic_economy_keeps_its_flights"),
    (FLY, {"flights": flights("F1")}, {"cabin": "basic_economy"}, None),
    (FLY, {"payment_id": "certificate_1"}, {}, "paid_by_card"),
    (FLY, {"flights": PAST}, {}, "no_new_flight_in_the_past"),
    (FLY, {}, {"flight_type": "round_trip"}, "same_ends"),
    (FLY, {"payment_id": "gift_card_2"}, {}, "payment_in_profile"),
    (FLY, {"flights": flights("F9")}, {}, "same_route"),
    (FLY, {"flights": flights("F3", "F4")}, {}, None),
    (BAGS, {"total_baggages": 1}, {}, "no_bag_removed"),
    (BAGS, {"payment_id": "gift_card_2"}, {}, "payment_in_profile"),
    (BAGS, {"nonfree_baggages": 3}, {}, "bags_charged"),
    ("update_reservation_passengers", {"passengers": ONE * 2}, {}, "same_number"),
    ("cancel_reservation", {}, {"flights": [PAST[0] | ROUTE]}, "not_flown"),
    ("cancel_reservation", {}, {"insurance": "no"}, "may_be_cancelled"),
    ("cancel_reservation", {}, {"insurance": "no", "created_at": "2024-05-14T15:00:00"}, None),
    ("send_certificate", {"amount": 75}, {}, "possible_amount"),
    ("send_certificate", {}, {"insurance": "no"}, "entitled"),
]


@pytest.mark.parametrize(("tool", "arguments", "reservation", "check"), CASES)
def test_a_call_fails_the_check_of_the_rule_that_it_breaks(tool, arguments, reservation, check):
    answers = ANSWERS | {"get_reservation_details": RESERVATION | reservation}
    judging = rules()[tool].judge(LAWFUL[tool] | arguments, None, None)
    outcome = run(judging.checks(), lambda lookup: answers[lookup.tool])
    assert [failure.name for failure in outcome.failures] == ([check] if check else [])
    assert not (outcome.error or outcome.undecided)


def test_every_check_has_a_case():
    stated = {(tool, check.name) for tool in rules() for check in rules()[tool].contract.checks}
    assert stated == {(tool, check) for tool, *_, check in CASES if check}
