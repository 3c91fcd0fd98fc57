import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hpcgcnn.model.network import Activation, Network
from hpcgcnn.report.notation import network_text
from hpcgcnn.report.text import WIDTH, symbol
from tests.report.reading import random_network, run_as_python


@given(st.integers(1, 14), st.integers(1, 3), st.lists(st.sampled_from(Activation), max_size=9), st.booleans())
def test_the_text_computes_what_the_network_does(inputs, outputs, activations, ties):
    rng = np.random.default_rng(inputs)
    network = random_network(rng, inputs, outputs, activations)
    if ties:
        network = Network(*(np.round(array) for array in vars(network).values()))
    x = rng.normal(size=(20, inputs))
    names = [f"h{k}" for k in range(inputs)]  # the names that units would take
    text = network_text(network, names, [f"y{k}" for k in range(outputs)])
    found = run_as_python(text, **dict(zip(names, x.T, strict=True)))
    for k, expected in enumerate(network(x).T):
        np.testing.assert_allclose(found[f"y{k}"], expected, atol=1e-9 * (1 + np.abs(expected).max()))
    assert max(map(len, text.splitlines())) <= WIDTH


def test_zeros_are_left_out_and_equal_weights_share_a_factor():
    network = Network.linear([0, 0], [[-0.5, 0, 0.5, 1], [0, 0, 0, 0]])
    assert network_text(network, "abcd", "yz") == "y = -0.5*(a - c) + d\nz = 0"


def test_names_stay_as_the_user_wrote_them():
    text = network_text(Network.linear(1, [2, -3]), [symbol("wind {m/s}"), symbol("größe")], [symbol("CO (GT)")])
    assert text == "`CO (GT)` = 1 + 2*`wind {m/s}` - 3*größe"
