"""The manual stays true to the product."""

import inspect
import re
from pathlib import Path

import pandas as pd
import pytest

import sith

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.real_model
@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)), names)
    assert names["result"].manifest["counts"]["measured"] == 2


def test_every_option_and_public_name_is_described():
    command, python = ((ROOT / "docs" / page).read_text() for page in ("command.md", "python.md"))
    options = inspect.signature(sith.analyze).parameters.keys() - {"text"}
    assert [
        name for name in options if not re.search(f"`--(no-)?{name.replace('_', '-')}[ `]", command)
    ] == []
    assert [name for name in sith.__all__ if not re.search(rf"`(sith\.)?{name}`", python)] == []


def test_every_table_is_described_with_its_columns():
    page = (ROOT / "docs" / "folder.md").read_text()
    for path in (ROOT / "tests" / "fixtures" / "format-1").iterdir():
        if read := {".csv": pd.read_csv, ".parquet": pd.read_parquet}.get(path.suffix):
            assert f"`{path.name}`" in page
            assert f"`{', '.join(read(path).columns)}`" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if heading:
            assert f"#-{heading}\n" in target.read_text().lower().replace(" ", "-")
