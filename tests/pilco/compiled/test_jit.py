import runpy

import numba
import numpy as np

SOURCE = """
from pilco.compiled.jit import kernel

@kernel
def fill(out):
    out[0] = 7
"""


def test_a_kernel_runs_uncached_where_nothing_can_be_written(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    (tmp_path / "__pycache__").touch()  # A file in a folder's place stops even the superuser.
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    fill = runpy.run_path(str(tmp_path / "mine.py"))["fill"]
    fill(out := np.zeros(1))
    assert (out[0], fill.stats.cache_path) == (7, None)

    (tmp_path / "__pycache__").unlink()
    assert runpy.run_path(str(tmp_path / "mine.py"))["fill"].stats.cache_path
