"""The example notebooks run from top to bottom, and are stored fit to be read."""

import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[1] / "examples"
each_notebook = pytest.mark.parametrize(
    "path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.name
)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@each_notebook
def test_notebook_runs_without_errors_or_stray_warnings(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(path, as_version=4)
    # With no folders to search, the only kernel is this interpreter's own.
    kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, km=kernel, timeout=300)
    client.execute(cwd=str(tmp_path), cleanup_kc=True)
    stderr = "".join(out.text for out in outputs(notebook) if out.get("name") == "stderr")
    assert not re.search(r"(Extrapolation|Precision|Assumption|Convergence|Runtime)Warning", stderr)


@each_notebook
def test_notebook_is_stored_executed_and_small(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    # Errors and warnings would carry the paths of the machine that ran it.
    assert not any(o.output_type == "error" or o.get("name") == "stderr" for o in outputs(notebook))
    assert path.stat().st_size < 300_000


def test_every_example_is_listed():
    listed = re.findall(r"\]\(([^)]+)\)", (EXAMPLES / "README.md").read_text(encoding="utf-8"))
    present = {path.name for path in EXAMPLES.iterdir() if path.suffix in {".py", ".ipynb"}}
    assert present <= set(listed)
    assert all((EXAMPLES / link).exists() for link in listed)
