from orders.waiting import leave_waiting
from server.harness import PEOPLE


def test_a_repeat_makes_only_the_calls_that_were_decided(box):
    def codes():
        return [result.code for result in leave_waiting(box)]

    assert codes() == ["NEED_CONFIRM", "NEED_CONFIRM", "NEED_REVIEW"]
    assert codes() == []
    (review,) = box.pending(PEOPLE["reviewer"])
    box.reject(review.id, PEOPLE["reviewer"])
    assert codes() == ["NEED_REVIEW"]
