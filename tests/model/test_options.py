import os

import pytest

from relkit.model.errors import UsageError
from relkit.model.options import ReadOptions


@pytest.mark.parametrize("option", ["node", "cluster"])
def test_a_name_must_be_text(option):
    with pytest.raises(UsageError, match=f"--{option} .* is not valid UTF-8"):
        ReadOptions(**{option: os.fsdecode(b"z\xfcrich")})
    assert getattr(ReadOptions(**{option: "zürich"}), option) == "zürich"
