"""The manual's claims about Python."""

import support_table


def test_the_table_of_support_is_current():
    assert support_table.PAGE.read_text(encoding="utf-8") == support_table.page(), support_table.__doc__
