"""Pass each stated limit under a 2 GB cap on memory, and time the refusal.

python -m benchmarks.limits
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from zipfile import ZIP_DEFLATED, ZipFile

CAP = 2 * 10**9
STUDY = "data: {simulate: garczarek}\nclassifiers: [lda]\nfactors: {kurtosis: [3, 5]}\n"
TABLE = "data: {file: %s, target: y}\nclassifiers: [lda]\nfactors: {label_noise: [0, 0.1]}\n"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
CASES = {
    "a study file over 1 MB": ("screen", STUDY + "#" * 1_000_001),
    "100,000 nodes, by aliases": ("screen", LAUGHS),
    "100,000 nodes, written out": ("screen", f"a: [{'1,' * 200_000}]"),
    "nesting 50 deep": ("screen", "a: " + "[" * 100_000),
    "65,536 runs": ("design", f"design: full\nfactors: { ({f'x{i}': [0, 1] for i in range(40)}) }"),
    "10 million fits": ("screen", STUDY + "replicates: 1000000000"),
    "a CSV file over 2 GB": ("screen", TABLE % "huge.csv"),
    "a workbook over 2 GB, unpacked": ("screen", TABLE % "huge.xlsx"),
    "a table too large for the cap": ("screen", TABLE % "large.csv"),
    "1,000 classes": ("screen", TABLE % "classes.csv"),
    "rows too many for any memory": ("screen", STUDY + "fixed: {train_size: 10000000000}"),
    "rows too many for the cap": ("screen", STUDY + "fixed: {train_size: 2000000}"),
    "columns too many": ("screen", STUDY + "fixed: {noise_features: 1000000000}"),
}


def write_tables(folder):
    for name, size in ("huge.csv", CAP + 1), ("large.csv", CAP // 2):
        (folder / name).write_text("x,y\n")
        os.truncate(folder / name, size)
    with (
        ZipFile(folder / "huge.xlsx", "w", ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/worksheets/sheet1.xml", "w", force_zip64=True) as sheet,
    ):
        for _ in range(201):
            sheet.write(b" " * 10**7)
    (folder / "classes.csv").write_text(
        "x,y\n" + "".join(f"{i},c{i % 1001}\n" for i in range(9009))
    )


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        write_tables(folder := Path(name))
        for case, (command, text) in CASES.items():
            (folder / "s.yaml").write_text(text)
            start = perf_counter()
            done = subprocess.run(
                [sys.executable, "-m", "spdoe", command, "s.yaml"],
                cwd=folder,
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
            )
            named = done.returncode == 2 and "limit" in done.stderr
            print(
                f"{perf_counter() - start:4.1f} s  {case}: "
                f"{'refused' if named else done.stderr[-300:]}"
            )
