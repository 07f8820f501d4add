"""Waiting for what another thread or process does."""

import time


def eventually(condition):
    for _ in range(6000):
        if condition():
            return True
        time.sleep(0.01)
    return False
