"""Results of format 1, whose lattice laws are plain networks."""

from typing import Any

import h5py

from hpcgcnn.io.results import network_from_tree, stored_deck
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Equation, network_equations
from hpcgcnn.model.stencil import Tap


def equations_of_format_1(tree: Tree, taps: tuple[Tap, ...]) -> tuple[Equation, ...]:
    network = network_from_tree(tree)
    if len(taps) != network.n_inputs:
        raise ValueError("the model's taps do not match its network")
    return network_equations(network, taps)


def with_directions(model: dict[str, Any], file: h5py.File) -> dict[str, Any]:
    """The tree of /model. Release 0.2 did not record which way the film's axes ran, but its /example shows it."""
    if "space_directions" in model or "example" not in file:
        return model
    example = file["example"]
    places = [example.get(f"{letter}_position") for letter in example.attrs["space"]]
    # Positions that only count cells always rise, and say nothing.
    are_counted = stored_deck(file).data.dx or any(place and "positive" in place.attrs for place in places)
    signs = [int(place[-1] > place[0]) - int(place[-1] < place[0]) if place else 0 for place in places]
    model["space_directions"] = [min(sign, 0) if are_counted else sign for sign in signs]
    return model
