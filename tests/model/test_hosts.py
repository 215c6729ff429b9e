import random

import pytest
from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

from relkit.model import hosts
from relkit.model.errors import InputError


def random_list(dice):
    def bracket():
        width, starts = dice.randint(1, 4), dice.sample(range(120), dice.randint(1, 3))
        spans = (f"{n:0{width}}" + dice.choice(["", f"-{n + dice.randint(1, 12):0{width}}"]) for n in starts)
        return f"[{','.join(spans)}]"

    shapes = ("gpu-{}", "n{}", "r{}n{}", "n{}-ib", "login", "c007")
    return ",".join(shape.format(bracket(), bracket()) for shape in dice.choices(shapes, k=3))


def test_host_lists_agree_with_clustershell():
    dice = random.Random(1)
    for _ in range(200):
        text = random_list(dice)
        expected = sorted(NodeSet(text, resolver=RESOLVER_NOGROUP))
        assert sorted(hosts.expand(text)) == expected
        assert sorted(NodeSet(hosts.compress(expected), resolver=RESOLVER_NOGROUP)) == expected


@pytest.mark.parametrize("text", ["gpu[1-999999999]", "a[1-999]b[1-999]", "gpu[1-", "gpu[5-1]", "gpu[a]"])
def test_bad_lists_are_refused(text):
    with pytest.raises(InputError, match="host list"):
        hosts.expand(text)


def test_a_node_has_one_spelling():
    assert hosts.expand("GPU-1.example.org,gpu-1,192.0.2.7") == ["gpu-1", "192.0.2.7"]
