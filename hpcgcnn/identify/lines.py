"""Several pursuits race: each starts from its own law, and only those that lead go on growing."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hpcgcnn.identify.candidates import Candidate, Origin, Structure
from hpcgcnn.identify.draft import Draft
from hpcgcnn.identify.growth import Grower
from hpcgcnn.identify.joint import JointFit
from hpcgcnn.identify.ladder import Ladder
from hpcgcnn.identify.workshop import Workshop
from hpcgcnn.model.network import Activation
from hpcgcnn.running.driver import Driver
from hpcgcnn.running.round import Work

FIRST_UNITS, FIRST_SAMPLES = 3, 1500
SAMPLES, VALUES = 4000, 6000  # fitted while growing: samples, and samples times outputs
# A stage: the lines that go on, the units that each may add, and how far its merit may trail the best law's.
STAGES = ((5, 4, math.inf), (2, 6, 2.5), (1, 8, 1.0), (1, 8, 0.3))
LEAST_GAIN = 0.003  # in merit, for a line to go on
# In the logarithm of the error variance. A few units cannot yet show that a function is smooth, or that it is simple.
KINK_PRICE, WEIGHT_PRICE, MOST_PRICE = 0.1, 0.04, 0.5
KINK_GAIN = 0.05  # in information, for saturating units to be kept instead of tanh

Start = tuple[Structure, Draft | None]  # None stands for every linear term


@dataclass(frozen=True)
class Line:
    structure: Structure
    draft: Draft
    family: int
    activation: Activation
    merit: float = math.inf


def race(
    shop: Workshop,
    driver: Driver,
    starts: Sequence[Start],
    to_beat: float,
    likely: Callable[[list[Candidate]], Iterable[Work]] = lambda _: (),
) -> list[Candidate]:
    """The candidates that pursuit finds. Lines are given up if they trail the merit `to_beat` too far.

    `likely` is the work that would follow, were the race to end with the candidates so far.
    """
    lines = _first_lines(shop, driver, starts)
    found: list[Candidate] = []
    for stage, (width, count, lag) in enumerate(STAGES):
        lines = [line for line in lines if not line.merit > to_beat + lag][:width]
        work = [partial(_grown, shop, line, count, stage > 0, to_beat) for line in lines]
        sizes = [line.draft.size for line in lines]
        results = driver.map(tuple[Line, list[Candidate]], work, "pursuit", likely(found) if stage else (), sizes)
        found += itertools.chain.from_iterable(candidates for _, candidates in results)
        if any(candidate.is_exact for candidate in found):
            break
        to_beat = min([to_beat, *(line.merit for line, _ in results)])
        gaining = [new for old, (new, _) in zip(lines, results, strict=True) if new.merit < old.merit - LEAST_GAIN]
        lines = sorted(gaining, key=lambda line: line.merit)
    return found


def sowings(shop: Workshop, start: Start) -> list[Callable[[], tuple[Line, float]]]:
    """The work of giving a start its first units, in each family and with each activation."""
    given = shop.deck.fit.activation
    activations = [Activation.named(given)] if given else [Activation.TANH, Activation.SATURATING]
    ways = itertools.product(range(len(shop.families(start[0]))), activations)
    return [partial(_sown, shop, start, *way) for way in ways]


def _first_lines(shop: Workshop, driver: Driver, starts: Sequence[Start]) -> list[Line]:
    """For each start, the family and the activation whose first few units fit best."""
    ways = [sowings(shop, start) for start in starts]
    sown = iter(driver.map(tuple[Line, float], list(itertools.chain(*ways)), "first units"))
    best = [min(itertools.islice(sown, len(own)), key=lambda result: result[1])[0] for own in ways]
    return [line for line in best if line.draft.units]


def _sown(shop: Workshop, start: Start, family: int, activation: Activation) -> tuple[Line, float]:
    """A line with its first units, and a figure that is lower for a more promising one."""
    structure, base = start
    pairs, chosen = shop.pairs(structure, FIRST_SAMPLES), shop.families(structure)[family]
    base = base or shop.library(structure, pairs[0], degree=1)
    grower = Grower(*pairs, [chosen], activation, shop.deck.fit, shop.rng("sow", structure, family, activation))
    fit = grower.grow(base, min(FIRST_UNITS, shop.deck.fit.max_units))
    gain = fit.information - grower.grow(base, 0).information
    price = KINK_PRICE * (activation == Activation.SATURATING) + WEIGHT_PRICE * math.log(chosen.views.shape[1])
    return Line(structure, fit.draft, family, activation), gain * (1 - min(price, MOST_PRICE))


def _grown(shop: Workshop, line: Line, count: int, any_family: bool, to_beat: float) -> tuple[Line, list[Candidate]]:
    structure, families = line.structure, shop.families(line.structure)
    pairs = shop.pairs(structure, max(min(SAMPLES, VALUES // shop.outputs), FIRST_SAMPLES))
    rng = shop.rng("grow", structure, line.activation, len(line.draft.units))
    joint = JointFit(line.draft, *pairs)
    if not any_family and not shop.deck.fit.activation and line.activation == Activation.SATURATING:
        line = _smoothed(joint, line)
    grower = Grower(*pairs, families if any_family else [families[line.family]], line.activation, shop.deck.fit, rng)
    draft = joint.finished(grower.grow(line.draft, count).draft)
    candidates = Ladder(shop, structure, Origin.PURSUIT, draft, to_beat).climb()
    return replace(line, draft=draft, merit=min(candidate.merit for candidate in candidates)), candidates


def _smoothed(joint: JointFit, line: Line) -> Line:
    """The line with tanh for its saturating units, unless they fit much better: they may only have started better."""
    draft = replace(line.draft, units=tuple(replace(unit, activation=Activation.TANH) for unit in line.draft.units))
    kinked, rounded = joint.converged(line.draft), joint.converged(draft)
    if kinked.information < rounded.information - KINK_GAIN:
        return replace(line, draft=kinked.draft)
    return replace(line, draft=rounded.draft, activation=Activation.TANH)
