import html
import json
import os
import re
import shutil
import subprocess
import warnings
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from pypdf import PdfReader

import spdoe
from spdoe.plots.style import finished, fonts_for, panels, shape_of
from spdoe.report.blocks import Cell, Paragraph, Picture, Report, Table
from spdoe.report.latex import escaped, to_latex
from spdoe.report.render import Rendering

AWKWARD = r"[a] 50% & $x_1^2$ #{b} ~\input{c} <d>|--e"


@pytest.fixture
def scored():
    """Return a function that judges one file of predictions, which is the cheapest full report."""
    rng = np.random.default_rng(0)
    truth, first = rng.choice(["a", "b"], 80), rng.random(80)
    memberships = np.column_stack([first, 1 - first])
    return lambda label="mine", **keys: spdoe.score({label: memberships}, truth, jobs=1, **keys)


def compiled(body, folder):
    """Return the text that pdfLaTeX prints for this."""
    if not shutil.which("pdflatex"):
        pytest.skip("this needs pdflatex with the package booktabs")
    (folder / "paper.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs,graphicx}}"
        f"\\begin{{document}}\n{body}\n"
        "\\end{document}\n",
        "utf-8",
    )
    words = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    return " ".join(page.extract_text() for page in PdfReader(folder / "paper.pdf").pages)


@given(st.text())
def test_no_text_can_become_a_command_a_comment_or_a_new_cell(text):
    own = r"\\(ifdefined\\Umathcode|else|fi|text[a-z]+|d?dag|ldots|char34)|\\[#$%&_{}]|\$[^$]+\$"
    rest = re.sub(own, "", escaped(text))
    assert not set(rest) & set("\\#$%&_^\n")
    assert rest.count("{") == rest.count("}")


def test_a_table_of_awkward_text_compiles_and_prints_that_text(tmp_path):
    rows = [[AWKWARD, Cell("−0.5", "†±1", "strong")], ["*Größe \u03b1 中文"], *[["[x]", "1"]] * 50]
    text = compiled(to_latex(Table(["name\n\nhere", "%"], rows, AWKWARD)), tmp_path)
    assert "50% &" in text
    assert "[U+4E2D]" in text
    assert text.count("[x]") == 50


@pytest.mark.slow
def test_an_export_has_every_figure_with_real_text_and_every_table(scored, tmp_path):
    result = scored(AWKWARD, out=tmp_path, export=True, report=False)
    for kind in ("svg", "pdf"):
        assert {path.stem for path in tmp_path.glob(f"figures/*.{kind}")} == set(result.figures)
    svg = ElementTree.parse(tmp_path / "figures" / "confusion-matrices.svg")
    assert AWKWARD in [node.text for node in svg.iter("{http://www.w3.org/2000/svg}text")]
    assert (
        "True class"
        in PdfReader(tmp_path / "figures/confusion-matrices.pdf").pages[0].extract_text()
    )
    assert (tmp_path / "methods.txt").read_text("utf-8") == f"{result.methods}\n"
    tables = sorted(tmp_path.glob("tables/*.tex"))
    assert len(tables) == sum(isinstance(block, Table) for block in result._report().blocks)
    names = [*(f"tables/{path.name}" for path in tables), "methods.tex"]
    text = compiled("\n\n".join(f"\\input{{{name}}}" for name in names), tmp_path)
    assert "spdoe" in text  # the methods' last sentence comes after several per cent signs
    assert f"{result.summary['ranking'][0]['measures']['CR']['value']:.3f}" in text


@pytest.mark.slow
def test_an_export_keeps_an_edited_file_and_clears_away_its_own_old_ones(tmp_path):
    plan = {"factors": {"a": [0, 1], "b": [0, 1]}, "responses": ["y"], "replicates": 2}
    spdoe.plan(plan, out=tmp_path, export=True, report=False)
    power, mine = (
        tmp_path / "figures/the-chance-of-finding-an-effect.svg",
        tmp_path / "figures/x.svg",
    )
    mine.write_text("mine")
    assert power.exists()
    with pytest.warns(spdoe.SpdoeWarning, match="--export"):
        spdoe.plan(plan | {"title": "Another"}, out=tmp_path, report=False)
    spdoe.plan(
        plan | {"replicates": 1, "analysis": {"model": "interactions"}},
        out=tmp_path,
        export=True,
        report=False,
    )
    assert (power.exists(), mine.read_text()) == (False, "mine")
    (table := tmp_path / "tables/findings.tex").write_text("edited")
    summary = (tmp_path / "summary.json").read_bytes()
    with pytest.raises(spdoe.InputError, match=r"tables/findings\.tex"):
        spdoe.plan(plan, out=tmp_path, export=True, report=False)
    assert (table.read_text(), (tmp_path / "summary.json").read_bytes()) == ("edited", summary)


def test_a_wide_table_fits_the_page(tmp_path):
    rows = [["a long remark " * 9, *["−0.123 to +0.456"] * 6]]
    compiled(to_latex(Table(["Remarks", *["A long heading of a column"] * 6], rows)), tmp_path)
    assert "Overfull" not in (tmp_path / "paper.log").read_text(errors="replace")


def test_an_export_needs_a_folder(scored):
    with pytest.raises(spdoe.InputError, match="needs a folder"):
        scored(export=True)


def test_a_result_gives_its_figures_by_name(scored):
    figures = scored().figures
    assert isinstance(figures["the-result"], Figure)
    assert figures["the-result"] is figures["the-result"]
    with pytest.raises(KeyError, match="the-result"):
        figures["result"]


def test_the_gap_that_the_pdf_leaves_for_a_figure_has_the_figures_shape(scored):
    for picture in scored()._report().pictures:
        width, height = finished(picture.draw).get_size_inches()
        assert shape_of(picture.draw) == pytest.approx(height / width)


def test_the_methods_paragraph_follows_the_study(small):
    text = spdoe.screen(small, jobs=1, seed=7, replicates=2).methods
    for fact in ("nb (naive Bayes)", "150 or 45", "4 runs", "2 replicates", "Holm", "the seed 7"):
        assert fact in text
    pooled = spdoe.screen(small | {"analysis": {"errors": "pooled"}}, jobs=1).methods
    assert ("unadjusted" in pooled, "Holm" in pooled) == (True, False)


def test_the_methods_give_the_settings_that_were_run_and_the_results_that_are_missing():
    plan = {"design": {"type": "central-composite", "alpha": 2}, "responses": ["y"]}
    plan["factors"] = {"a": [10, 20], "b": [0, 2]}
    runs = spdoe.plan(plan).runs
    runs["y"] = np.random.default_rng(0).normal(size=len(runs))
    runs.loc[(runs.a == 15) & (runs.b == 3), "y"] = np.nan
    text = spdoe.analyze(plan, runs).methods
    assert "a (5 to 25) and b (-1 to 2)" in text
    assert "1 run of the sheet had no result for y" in text


def test_a_label_in_chinese_is_drawn_with_a_system_font():
    assert fonts_for("Größe, السعر") == []  # the usual font has these
    if not fonts_for("温度"):
        pytest.skip("this system has no Chinese font")
    # A missing glyph would warn as the figure is drawn.
    with warnings.catch_warnings(action="error"):
        finished(lambda: panels(["温度"], 1, 1)[0]).savefig(BytesIO(), format="png")


_PROBE = """<script>
const table = document.querySelector("table[data-sortable]");
const column = () => [...table.tBodies[0].rows].map((row) => row.cells[1].textContent);
const seen = [column()];
for (let i = 0; i < 3; i++) { table.tHead.rows[0].cells[1].click(); seen.push(column()); }
parent.postMessage(JSON.stringify({seen, page: document.documentElement.scrollWidth}), "*");
</script>"""


@pytest.mark.slow
def test_in_a_browser_a_long_table_sorts_and_the_page_fits_a_phone(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("this needs Chromium")
    values = ["−0.5", "+0.25", "–", "1,200", "(−0.75)", "<0.001", "3", "20", "0.1", "−2"]
    table = Table(
        ["Name", "Value", *"abcdefghij"], [["long" * 9, v, *["0.000"] * 10] for v in values]
    )
    picture = Picture(lambda: panels(["A"], 1, 1)[0], "A figure", "It shows nothing.")
    page = Rendering(Report("word" * 30, [picture, table, Paragraph("x" * 200)]), ["svg"]).html()
    assert 'alt="A figure. It shows nothing."' in page
    assert not re.search(r"(src|href)=.(?!data:|#)", page)
    (tmp_path / "report.html").write_text(page + _PROBE, "utf-8")
    (tmp_path / "phone.html").write_text(
        "<script>onmessage = (event) => { document.title = event.data; }</script>"
        '<iframe src="report.html" width="360" height="2000"></iframe>'
    )
    options = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"]
    options += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}/own"]
    options += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    words = [
        browser,
        *options,
        "--virtual-time-budget=5000",
        "--dump-dom",
        (tmp_path / "phone.html").as_uri(),
    ]
    dom = subprocess.run(words, capture_output=True, encoding="utf-8", timeout=120).stdout
    found = json.loads(html.unescape(re.search("<title>(.*)</title>", dom)[1]))
    rising = ["−2", "(−0.75)", "−0.5", "<0.001", "0.1", "+0.25", "3", "20", "1,200"]
    assert found["seen"] == [values, [*rising, "–"], [*rising[::-1], "–"], values]
    assert found["page"] <= 360
