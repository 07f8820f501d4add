import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["toolcheck"]):
    from fuzz.targets import FUZZED, SCRATCH, WORDS, seeds

name, corpus, words = sys.argv[1], Path(SCRATCH.name, "corpus"), Path(SCRATCH.name, "words")
corpus.mkdir()
for number, seed in enumerate(seeds(name, random.Random())):
    (corpus / str(number)).write_bytes(seed)
words.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in w) + '"\n' for w in WORDS))
atheris.Setup(
    [sys.argv[0], str(corpus), f"-dict={words}", "-timeout=10", *sys.argv[2:]],
    lambda data: FUZZED[name](data) if data else None,
)
atheris.Fuzz()
