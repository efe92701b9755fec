import subprocess
import sys

import pytest
from hypothesis import settings

from sith.cli import main

pytest.register_assert_rewrite("support")

# Seeded, and without a deadline, since the first example compiles the kernels.
settings.register_profile("sith", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("sith")


@pytest.fixture(scope="module")
def browser():
    from support.pages import chromium

    with chromium() as running:
        yield running


@pytest.fixture
def here(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, which spares importing torch again."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["sith", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return call
