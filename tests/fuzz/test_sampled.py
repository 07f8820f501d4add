import random
import re

import pytest

from fuzz.targets import FUZZED, WORDS, seeds

TOKEN = re.compile(rb'"(?:[^"\\]|\\.)*"|[\w.-]+|.', re.DOTALL)


def mutated(rng, seed):
    tokens = TOKEN.findall(seed[1:])
    for _ in range(rng.randint(0, 2)):
        at, word = rng.randrange(len(tokens)), rng.choice([*WORDS, *tokens])
        tokens[at] = rng.choice([word, b'"%s"' % word, tokens[at] + word, rng.randbytes(1)])
    return seed[:1] + b"".join(tokens)


@pytest.mark.parametrize("name", FUZZED)
@pytest.mark.slow
def test_every_call_ends_in_a_result_and_no_handler_sees_what_its_schema_refuses(name):
    rng = random.Random(8)
    for seed in rng.choices(list(seeds(name, rng)), k=4000):
        FUZZED[name](mutated(rng, seed))
