"""What a method of identification returns."""

from dataclasses import dataclass

from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Law


@dataclass(frozen=True, eq=False)
class Fitted:
    law: Law
    judged: Law  # the same structure, fitted without the held-out frames: held-out errors are this law's
    summary: Summary  # short facts and sentences
    details: Tree  # arrays for the result file
