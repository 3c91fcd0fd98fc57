"""A polynomial law, from coefficients and cells to the fewest terms of a coupled map."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from hpcgcnn.errors import InputError
from hpcgcnn.model.boundary import Boundary
from hpcgcnn.model.law import CoupledMap, Form, Term
from hpcgcnn.model.stencil import Tap
from hpcgcnn.settings.sections import Factor, PolynomialTerm

Polynomial = Mapping[tuple[Tap, ...], float]  # each product of cells, and its coefficient


def polynomial_map(channels: Sequence[Polynomial], boundary: Boundary) -> CoupledMap:
    return CoupledMap(tuple(p.get((), 0.0) for p in channels), tuple(tuple(_terms(p)) for p in channels), boundary)


def _terms(polynomial: Polynomial) -> Iterator[Term]:
    linear = {cells[0]: weight for cells, weight in polynomial.items() if len(cells) == 1 and weight}
    if linear:
        yield Term(1.0, Form.WEIGHTED, tuple(linear), weights=tuple(linear.values()))
    squares = defaultdict(list)
    for cells, coefficient in polynomial.items():
        if len(cells) == 2 and cells[0] == cells[1] and coefficient:
            squares[coefficient].append(cells[0])
        elif len(cells) > 1 and coefficient:
            yield Term(coefficient, Form.PRODUCT, cells)
    yield from (Term(coefficient, Form.SQUARES, tuple(taps)) for coefficient, taps in squares.items())


def _taps(term: PolynomialTerm) -> tuple[Tap, ...]:
    factors = [cell if isinstance(cell, Factor) else Factor(cell) for cell in term.cells]
    return tuple(sorted(Tap(factor.lag, factor.channel, factor.offset) for factor in factors))


def written_law(terms: Sequence[PolynomialTerm]) -> CoupledMap:
    """The law of `law.terms`, on a periodic lattice."""
    taps = [tap for term in terms for tap in _taps(term)]
    dimensions = sorted({len(tap.offset) for tap in taps})
    if len(dimensions) != 1:
        found = f"offsets of {' and of '.join(map(str, dimensions))} numbers" if taps else "no cell"
        raise InputError(f"law.terms has {found}: each offset needs one number for each axis of the lattice")
    written = {term.channel for term in terms}
    if idle := set(range(max(written | {tap.channel for tap in taps}) + 1)) - written:
        raise InputError(f"law.terms has no term for channel {min(idle)}")
    channels: list[defaultdict[tuple[Tap, ...], float]] = [defaultdict(float) for _ in written]
    for term in terms:
        channels[term.channel][_taps(term)] += term.coefficient
    return polynomial_map(channels, Boundary.periodic(dimensions[0]))
