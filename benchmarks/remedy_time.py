"""Time the shipped study of five remedies beside the same study without them.

python -m benchmarks.remedy_time [--jobs 2]
"""

import argparse
from time import perf_counter

import spdoe
from spdoe.inputs.document import from_yaml
from spdoe.starter.examples import examples

CLASSIFIERS = {
    "logistic": "logistic",
    "forest": {"class": "random-forest", "params": {"n_estimators": 30}},
}


def seconds(study, jobs):
    start = perf_counter()
    spdoe.screen(study, jobs=jobs)
    return perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    jobs, example = parser.parse_args().jobs, from_yaml(examples()["remedies"])
    print("| Classifier | Without | With five remedies | Ratio |\n|---|---|---|---|")
    for label, classifier in CLASSIFIERS.items():
        study = example | {"classifiers": {label: classifier}}
        seconds(study | {"replicates": 1}, jobs)  # this starts the workers and makes the imports
        plain, remedied = seconds(study | {"remedies": None}, jobs), seconds(study, jobs)
        print(f"| {label} | {plain:.1f} s | {remedied:.1f} s | {remedied / plain:.1f} |")


if __name__ == "__main__":
    main()
