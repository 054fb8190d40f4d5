import os
import shutil
import subprocess
import sys
from pathlib import Path

import envs
import mbrl

SCRIPT = """
import envs, mbrl
from mbrl.compiling import compile_for
from mbrl.randomness import Random

random = Random.seeded(0)
print(mbrl.__file__, compile_for(Random.randrange, random, 1)(random, 1))
"""


def test_the_packages_run_with_nowhere_to_keep_a_cache(tmp_path):
    """A file stands wherever a cache's folder would go, which stops even the superuser."""
    for package in (mbrl, envs):
        source, uncached = Path(package.__file__).parent, shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, tmp_path / source.name, ignore=uncached)
    for module in list(tmp_path.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    (home := tmp_path / "home").touch()
    variables = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(home))
    variables.pop("NUMBA_CACHE_DIR", None)
    command = [sys.executable, "-c", SCRIPT]
    output = subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)
    assert output.split() == [str(tmp_path / "mbrl" / "__init__.py"), "0"]
