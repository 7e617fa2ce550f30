"""The examples in docstrings may draw and write files."""

import matplotlib
import matplotlib.pyplot as plt
import pytest

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _empty_folder_for_examples(request):
    is_example = isinstance(request.node, pytest.DoctestItem)
    if is_example:
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
    yield
    if is_example:
        plt.close("all")
