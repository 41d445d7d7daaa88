"""Set split plots, counts and mixtures beside R's lmerTest, glm, lm and emmeans.

    python -m benchmarks.experiments [--rscript Rscript] [--mixtures a.csv b.csv]

R needs the packages lmerTest, emmeans, MASS and jsonlite, and supplies the published experiments.
A file of a mixture has its components, in proportions, and then a last column `y`.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import logit

import spdoe

GIVEN = Path(__file__).parents[2] / "shared/reference/experiments"


def case(runs, kind, factors, response, model, *, compared=None, block=None, trials=None):
    """Describe one analysis in both languages. A factor is categorical unless it holds floats."""
    runs = runs.rename(columns={response: "y"})
    levels = {name: sorted(set(runs[name])) for name in factors}
    categorical = [name for name in factors if runs[name].dtype != float]
    plan = {
        "factors": {
            name: {"levels": x, "type": "categorical"} if name in categorical else [x[0], x[-1]]
            for name, x in levels.items()
        },
        "responses": {"y": {"family": "normal"}},
        "analysis": {"model": model},
        "block": block,
    }
    left, right = "y", " + ".join([*model, *filter(None, [block])])
    if kind == "split":
        plan["whole_plot"], right = "plot", f"{right} + (1 | plot)"
    elif kind == "mixture":
        plan["mixture"], right = factors, f"0 + {right}"
    elif kind != "normal":
        dispersion = "estimated" if kind.startswith("quasi") else "fixed"
        plan["responses"]["y"] = {"family": kind.removeprefix("quasi"), "dispersion": dispersion}
        if trials:
            plan["responses"]["y"]["trials"], left = trials, f"cbind(y, {trials} - y)"
    groups = [name for name in (block, "plot") if name in runs]
    for_r = {"kind": kind, "formula": f"{left} ~ {right}", "categorical": categorical + groups}
    kept = runs[[*factors, *groups, "y", *filter(None, [trials])]]
    return kept, plan, for_r | ({"compared": compared} if compared else {})


def published(folder):
    read = {path.stem: pd.read_csv(path) for path in folder.glob("*.csv")}
    oats = read["oats"].assign(plot=lambda t: t.B + t.V)
    cake = read["cake"].assign(plot=lambda t: t.recipe + t.replicate.astype(str))
    esoph = read["esoph"].assign(n=lambda t: t.ncases + t.ncontrols)
    for label, runs in (("", oats), (", 5 runs lost", oats.drop(index=[0, 1, 17, 40, 66]))):
        yield (
            f"Yates's oats{label}",
            case(runs, "split", ["V", "N"], "Y", ["V", "N", "V:N"], compared="N", block="B"),
        )
    model = ["recipe", "temperature", "recipe:temperature"]
    yield "Cook's cakes", case(cake, "split", model[:2], "angle", model, compared="recipe")
    for kind in ("poisson", "quasipoisson"):
        model = ["wool", "tension", "wool:tension"]
        yield (
            f"Tippett's warp breaks, {kind}",
            case(read["warpbreaks"], kind, model[:2], "breaks", model, compared="tension"),
        )
    yield (
        "Beall's insect sprays",
        case(read["sprays"], "poisson", ["spray"], "count", ["spray"], compared="spray"),
    )
    yield (
        "Age at menarche",
        case(read["menarche"], "binomial", ["Age"], "Menarche", ["Age"], trials="Total"),
    )
    model = ["agegp", "alcgp", "tobgp"]
    yield (
        "Oesophageal cancer",
        case(esoph, "binomial", model, "ncases", model, compared="alcgp", trials="n"),
    )


def given():
    runs = pd.read_csv(GIVEN / "corrosion_split_plot.csv").rename(columns={"whole_plot": "plot"})
    model = ["temp", "coating", "temp:coating"]
    for label, kept in (("", runs), (", a run lost", runs.drop(index=5))):
        yield (
            f"Box's corrosion{label}",
            case(kept, "split", model[:2], "resistance", model, compared="coating"),
        )
    web, beet = (
        pd.read_csv(GIVEN / f"{name}.csv") for name in ("web_binomial", "sugar_beet_one_way")
    )
    yield (
        "Web sign-ups",
        case(
            web, "binomial", list("ABCD"), "signup", list("ABCD"), compared="A", trials="visitors"
        ),
    )
    yield "Sugar beet", case(beet, "normal", ["treat"], "yield", ["treat"], compared="treat")


def mixture(path):
    runs = pd.read_csv(path).astype(float)
    names = list(runs.columns[:-1])
    pairs = [f"{a}:{b}" for i, a in enumerate(names) for b in names[i + 1 :]]
    return f"Mixture: {path.stem}", case(runs, "mixture", names, "y", [*names, *pairs])


def gaps(runs, plan, for_r, answer):
    """Return the largest gap in the estimates and intervals, relative to their size, and in p."""
    result = spdoe.analyze(plan, runs)

    def relative(ours, theirs):
        return np.abs(np.subtract(ours, theirs)).max() / np.abs(theirs).max()

    if for_r["kind"] == "mixture":
        ours = result.coefficients.set_index("term").loc[list(answer["se"])]
        pairs = (ours.coefficient, answer["coefficients"]), (ours.se, answer["se"])
        return max(relative(a.to_numpy(), list(b.values())) for a, b in pairs), np.nan, np.nan
    p = result.anova.set_index("source").p
    in_p = max(abs(p[term] - value) for term, value in answer["p"].items())
    if not (factor := for_r.get("compared")):
        return np.nan, in_p, np.nan
    means = result.means[result.means.factor == factor].set_index("level")["mean"]
    link = {"binomial": logit, "poisson": np.log}.get(for_r["kind"].removeprefix("quasi"), np.array)
    pairs = result.contrasts[result.contrasts.factor == factor]
    sizes = max(
        relative(link(means[list(answer["means"])].to_numpy()), list(answer["means"].values())),
        relative(np.sort(pairs.ci_high - pairs.difference), answer["margins"]),
    )
    return sizes, in_p, np.abs(np.sort(pairs.p_adjusted) - answer["tukey"]).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript")
    parser.add_argument("--mixtures", type=Path, nargs="*", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), [options.rscript, Path(__file__).with_suffix(".R"), name]
        subprocess.run(command, check=True)
        cases = dict(published(folder)) | dict(map(mixture, options.mixtures))
        if GIVEN.is_dir():
            cases |= dict([*given(), mixture(GIVEN / "pesticide_mixture.csv")])
        for number, (runs, _, for_r) in enumerate(cases.values()):
            for_r["file"] = f"case{number}.csv"
            runs.to_csv(folder / for_r["file"], index=False)
        (folder / "cases.json").write_text(json.dumps([c[2] for c in cases.values()]))
        subprocess.run(command, check=True)
        answers = json.loads((folder / "answers.json").read_text())
    print("| Experiment | Estimates and intervals | Terms' p | Tukey's p |\n|---|---|---|---|")
    for (label, (runs, plan, for_r)), answer in zip(cases.items(), answers, strict=True):
        cells = ("" if np.isnan(x) else f"{x:.0e}" for x in gaps(runs, plan, for_r, answer))
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
