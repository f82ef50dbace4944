"""The manual's claims about Python."""

import re

import support_table
from toy_models import detector, save


def test_the_table_of_support_is_current():
    assert support_table.PAGE.read_text(encoding="utf-8") == support_table.page(), support_table.__doc__


def test_the_examples_of_the_python_page_run(tmp_path, python):
    blocks = re.findall(r"```python\n(.*?)```", (support_table.ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) == 2
    save(tmp_path, detector("batch, 3, 64, 64"))
    for block in blocks:
        assert "(1, 4, 8, 8)" in python("-c", block)
