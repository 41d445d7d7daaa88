"""What a screening says of its Monte Carlo errors, and of the error that it aimed at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, isfinite
from typing import Any

from spdoe.commands.screen.scenarios import Scenario
from spdoe.commands.screen.study import Study
from spdoe.report.checks import Caveat, unfinished
from spdoe.report.prose import prose
from spdoe.report.words import count, figures


@dataclass(frozen=True)
class Precision:
    study: Study
    scenarios: Sequence[Scenario]

    @cached_property
    def _leading(self) -> list[Scenario]:
        return [s for s in self.scenarios if s.measure in self.study.aimed_at]

    def largest(self, measure: str) -> float | None:
        """Return a measure's largest Monte Carlo standard error, if any can be estimated."""
        errors = (s.mean.mcse for s in self.scenarios if s.measure == measure)
        return max(filter(isfinite, errors), default=None)

    @property
    def _largest_aimed_at(self) -> float:
        return max(self.largest(name) or 0 for name in self.study.aimed_at)

    @cached_property
    def _gravest(self) -> list[Scenario]:
        """For each run and method, the scenario of the measure that is lacking most often."""
        ordered = sorted(self.scenarios, key=lambda scenario: scenario.failures)
        return list({(s.run, s.classifier, s.remedy): s for s in ordered}.values())

    @property
    def fits(self) -> int:
        """The number of finished fits, with and without remedies."""
        return sum(scenario.mean.count + scenario.failures for scenario in self._gravest)

    @property
    def failures(self) -> int:
        return sum(scenario.failures for scenario in self._gravest)

    @property
    def finished(self) -> bool:
        return all(s.mean.count + s.failures == self.study.replicates for s in self._leading)

    @cached_property
    def _short(self) -> set[int]:
        """The runs in which some mean has an error that may be above the aim, or an unknown one."""
        aim, means = self.study.mcse or 1, ((s.run, s.mean) for s in self._leading if s.mean.count)
        return {run for run, mean in means if not isfinite(mean.mcse) or mean.shortfall(aim) > 1}

    @property
    def reached(self) -> bool | None:
        """Whether every mean is as precise as the study asks. None if it does not ask."""
        if self.study.mcse is None:
            return None
        return self.finished and not self._short and any(s.mean.count for s in self._leading)

    def lines(self) -> Iterator[str]:
        if self.reached:
            largest = figures(self._largest_aimed_at, 2)
            gaps = not all(s.mean.count for s in self._leading)
            yield prose("screen.reached", study=self.study, largest=largest, gaps=gaps)

    def caveats(self) -> Iterator[Caveat]:
        study, aim = self.study, self.study.mcse
        if aim is None or not (self.finished and self._short):
            return
        unknown = any(s.mean.count and not isfinite(s.mean.mcse) for s in self._leading)
        if study.replicates < study.most_replicates and not unknown:
            yield unfinished(None, effect=f"The Monte Carlo error of {aim:g} is not yet reached.")
            return
        largest = self._largest_aimed_at
        needed = study.replicates * min(max(largest / aim, 1), 1e6) ** 2
        text = prose(
            "screen_caveats.precision",
            study=study,
            short=len(self._short),
            largest=figures(largest, 2) if largest else "",
            needed=ceil(float(f"{1.2 * needed:.2g}")),
            unknown=unknown,
        )
        made = count(study.replicates, "replicate")
        made = f"the max of {made}" if study.replicates >= study.most_replicates else made
        lead = f"The Monte Carlo standard error of {aim:g} was not reached within {made}."
        yield Caveat("precision", lead, text)

    def as_dict(self) -> dict[str, Any]:
        return {
            "largest": {name: self.largest(name) for name in self.study.responses},
            "target": self.study.mcse,
            "max": self.study.most_replicates or None,
            "reached": self.reached,
        }
