"""Fit all 127 terms to the full factorial, and give each classifier's largest of three or more.

python -m benchmarks.interactions [FOLDER OF AN EARLIER RUN]
"""

import sys
from itertools import combinations
from pathlib import Path

import spdoe
from spdoe.inputs.document import from_yaml

if __name__ == "__main__":
    study = from_yaml((Path(__file__).parent.parent / "designs/full128.yaml").read_text("utf-8"))
    terms = [":".join(t) for order in range(1, 8) for t in combinations(study["factors"], order)]
    study |= {"analysis": {"model": terms}, "measures": ["rCR"]}
    effects = spdoe.screen(study | {"reuse": next(iter(sys.argv[1:]), None)}).effects
    higher = effects[effects.term.str.count(":") > 1].sort_values("effect", key=abs)
    columns = ["classifier", "term", "effect", "ci_low", "ci_high", "significant"]
    print(higher.groupby("classifier").tail(2)[columns].round(4).to_string(index=False))
