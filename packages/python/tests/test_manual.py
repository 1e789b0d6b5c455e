import re
import shutil
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def test_the_manuals_examples_run_as_one_program(tmp_path, monkeypatch):
    page = (PACKAGE.parents[1] / "docs/python.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    shutil.copy(PACKAGE / "tests/server.py", tmp_path / "counter.py")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(PACKAGE / "src"))

    assert examples
    subprocess.run([sys.executable, "-c", "".join(examples)], cwd=tmp_path, check=True)
