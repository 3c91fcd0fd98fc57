"""A model's columns, and how those of categories become a network's inputs: an indicator, 1 or 0, for each category."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from itertools import accumulate, pairwise
from typing import Any, Literal, Self

import numpy as np

from hpcgcnn.errors import InputError
from hpcgcnn.io.trees import Tree
from hpcgcnn.io.variables import listed

MOST_CATEGORIES = 256  # in one column
# What pandas reads as missing, so that a file and its DataFrame have the same categories.
BLANKS = "", "#N/A", "N/A", "n/a", "NA", "<NA>", "NULL", "null", "NaN", "nan", "None"


def labels_of(cells: Iterable[object]) -> list[str]:
    """The cells of a column of categories as text. All that are missing are empty."""
    texts = (f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in cells)
    return ["" if text in BLANKS else text for text in texts]


def is_free_text(labels: Sequence[str]) -> bool:
    """Whether most labels are a row's own, so that a new row would bring a new one."""
    counts = Counter(filter(None, labels))
    return 2 * sum(count == 1 for count in counts.values()) > counts.total()


def categories_in(labels: Sequence[str], name: str, remedy: str) -> list[str]:
    categories = sorted(set(labels))
    if len(categories) > MOST_CATEGORIES:
        raise InputError(f"{name} has {len(categories):,} categories, where the limit is {MOST_CATEGORIES}. {remedy}")
    return categories


@dataclass(frozen=True)
class TableColumns:
    """Where a model's columns were in its table, and how that was read. Names are empty where it had none.

    A *feature* is a column that the model reads. One of numbers is an input of the network; one of categories, several.
    """

    feature_names: list[str] = field(default_factory=list)
    target_names: list[str] = field(default_factory=list)
    feature_columns: list[int] = field(default_factory=list)
    target_columns: list[int] = field(default_factory=list)
    table_width: int = 0
    missing: list[float | str] = field(default_factory=list)
    decimal: Literal[".", ","] | None = None
    categories: dict[int, list[str]] = field(default_factory=dict)  # by the number of the feature

    def feature_name(self, feature: int) -> str:
        return self.feature_names[feature] if self.feature_names else f"x{feature}"

    def feature_count(self, inputs: int) -> int:
        return inputs - sum(len(categories) - 1 for categories in self.categories.values())

    def spans(self, features: int) -> list[slice]:
        """Each feature's inputs."""
        widths = (len(self.categories.get(feature, " ")) for feature in range(features))
        return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]

    def indicator_names(self, feature: int) -> list[str]:
        """Empty for a feature of numbers."""
        return [f"{self.feature_name(feature)}={category}" for category in self.categories.get(feature, ())]

    def combinations(self, inputs: int) -> float:
        """How many distinct rows the model can be asked about."""
        is_discrete = len(self.categories) == self.feature_count(inputs)
        return math.prod(map(len, self.categories.values())) if is_discrete else math.inf

    def codes(self, feature: int, labels: Sequence[str], source: str) -> np.ndarray:
        """Each label's number among the feature's categories. A blank is missing, NaN, unless it is one of them."""
        categories = self.categories[feature]
        numbers = {"": math.nan} | {category: float(number) for number, category in enumerate(categories)}
        if unseen := [label for label in dict.fromkeys(labels) if label not in numbers]:
            raise InputError(
                f"{source}, column {self.feature_name(feature)}: the model was not fitted to the category "
                f"{listed([repr(label) for label in unseen])}. It knows {listed([repr(each) for each in categories])}"
            )
        return np.array([numbers[label] for label in labels])

    def encoded(self, features: np.ndarray) -> np.ndarray:
        """(row, input) from (row, feature), in which categories are given by their `codes`."""
        if not self.categories:
            return features
        blocks = np.hsplit(features, features.shape[1])
        for feature, categories in self.categories.items():
            codes = blocks[feature]
            blocks[feature] = np.where(np.isnan(codes), np.nan, codes == np.arange(len(categories)))
        return np.ascontiguousarray(np.hstack(blocks))

    def decoded(self, feature: int, indicators: np.ndarray) -> np.ndarray:
        """The labels, from (row, category)."""
        return np.where(np.isnan(indicators[:, 0]), "", np.array(self.categories[feature])[indicators.argmax(1)])

    def tree(self) -> Tree:
        tree = {
            name: np.array(value) if isinstance(value, list) else value for name, value in vars(self).items() if value
        }
        if self.categories:
            pairs = [(feature, category) for feature, each in self.categories.items() for category in each]
            tree["category_features"], tree["categories"] = map(np.array, zip(*pairs, strict=True))
            tree |= {f"{name}:axes": "feature" for name in ("feature_names", "feature_columns")}
        return tree

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        parts: dict[str, Any] = {
            each.name: np.asarray(tree[each.name]).tolist() for each in fields(cls) if each.name in tree
        }
        categories: dict[int, list[str]] = {}
        for feature, category in zip(tree.get("category_features", ()), parts.pop("categories", ()), strict=True):
            categories.setdefault(int(feature), []).append(category)
        return cls(**parts, categories=categories)
