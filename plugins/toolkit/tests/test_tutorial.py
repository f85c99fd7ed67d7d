"""The tutorial "Comparing methods for a paper", followed as it is written."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[3] / "docs/tutorials/paper.md"


def scores(text):
    """The figures of a table's rows. Ranks and tests may turn on their last digits."""
    rows = re.findall(r"^(?:yeast|handwritten)\b.*", text, re.MULTILINE)
    return [float(number) for row in rows for number in re.findall(r"\d\.\d+", row)]


@pytest.mark.slow
def test_the_tutorial_prints_what_it_shows(mvp, folder, capsys):
    page, printed = PAGE.read_text("utf-8"), ""
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "sh":
            printed = mvp(*shlex.split(block.replace("\\\n", ""))[1:]).stdout
        elif language == "python":
            exec(block, {})
            printed = capsys.readouterr().out
        elif language == "text":
            assert scores(block) and scores(printed) == pytest.approx(scores(block), abs=0.02)
        else:
            (folder / {"yaml": "paper.yaml", "latex": "main.tex"}[language]).write_text(block)
    drawn = {path.stem for path in folder.glob("runs/paper/figures/*.pdf")}
    assert drawn == {"map-by-missing_views.rate", "map-ranks", "map-against-seconds"}
    if shutil.which("pdflatex"):
        log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "main"], text=True)
        assert "Overfull" not in log
