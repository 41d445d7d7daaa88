"""What `spdoe stress --dry-run` prints."""

from collections import Counter
from collections.abc import Iterator, Mapping

from spdoe.execution.store import Record
from spdoe.report.preview import aligned, data_lines, duration
from spdoe.report.words import count, level, listed
from spdoe.studies.stress.study import StressStudy


def preview(
    study: StressStudy, passes: Mapping[str, int], stored: int, tried: list[Record], workers: int
) -> Iterator[str]:
    """``tried`` holds the trial passes that finished in time."""
    yield from data_lines(study.data, study.table)
    yield f"\nMeasures: {listed(m.name for m in study.judging.measures)}. The first leads."
    faults = Counter((probe.fault, level(probe.level)) for probe in study.probes)
    yield "Faults:"
    yield from aligned(
        [("fault", "level", "tests"), *((*k, f"{n:,}") for k, n in faults.items())], len(faults)
    )
    stages = listed(f"{n:,} for {stage}" for stage, n in passes.items() if n)
    total = sum(passes.values())
    yield (
        f"\nPasses over the {sum(study.class_rows):,} test rows: about {total:,} ({stages})."
        + f" {stored:,} of the scan's are in the store already." * bool(stored)
    )
    if seconds := [record.seconds for record in tried if record.status == "ok"]:
        time = duration((total - stored) * sum(seconds) / len(seconds) / workers)
        yield (
            f"Time: about {time} with {count(workers, 'job')}, going by trial passes; the report "
            "comes on top."
        )
    else:
        yield "The time is unknown: no trial pass finished soon enough."
    for record in (record for record in tried if record.status == "failed"):
        yield f"A trial pass failed: {record.message}"
