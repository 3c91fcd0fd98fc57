"""The sections of a deck."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from hpcgcnn.settings.declare import (
    FITTING,
    FORECAST,
    IDENTIFY,
    LATTICE,
    SIMULATE,
    Count,
    Index,
    NonNegative,
    Number,
    Positive,
    setting,
)
from hpcgcnn.settings.series import ForecastFit, SeriesData
from hpcgcnn.settings.tabular import DescentFit, TableData

MAX_RADIUS = 64
BoundaryName = Literal["periodic", "reflect", "edge", "fixed"]
EndName = Number | Literal["reflect", "edge"]
Sides = tuple[EndName, EndName]
PerAxis = Meta(min_length=1, max_length=3)
Region = Annotated[tuple[tuple[Index, Count], ...], PerAxis]
Offset = Annotated[tuple[Annotated[int, Meta(ge=-MAX_RADIUS, le=MAX_RADIUS)], ...], PerAxis]
Channel = Annotated[int, Meta(ge=0, lt=64)]


class CellReference(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A cell in a term of `law.terms`, where an offset alone does not say enough."""

    offset: Offset
    channel: Channel = 0
    lag: Annotated[int, Meta(ge=1, le=64)] = 1


class PolynomialTerm(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`coefficient` times the product of `cells`, added to the next value of `channel`."""

    coefficient: Number
    cells: Annotated[tuple[Offset | CellReference, ...], Meta(max_length=32)] = ()
    channel: Channel = 0


@dataclass(frozen=True)
class Data(TableData, SeriesData):
    path: str | tuple[str, ...] | None = setting(None, "File, glob, folder or list of recordings", is_path=True)
    variable: str | tuple[str, ...] | None = setting(None, "The array or sheet in the file; a list stacks channels")
    axes: str | None = setting(None, 'Axis order from r (recording), t, c, z, y and x, such as "tcyx"', LATTICE)
    drive: str | tuple[str, ...] | None = setting(None, "A second film that drives the first", LATTICE, is_path=True)
    drive_variable: str | tuple[str, ...] | None = setting(None, "As data.variable, for the drive", LATTICE)
    missing: Number | str | tuple[Number | str, ...] = setting(
        (), 'Values or texts that stand for a missing one, such as -999 or "MM"'
    )
    time_format: str | None = setting(None, 'A strptime pattern, such as "%Y-%j", for a column or for files\' names')
    select: dict[str, Number | str] | None = setting(
        None, "One place along each named dimension, such as {level = 500}", LATTICE
    )
    scale: Number | None = setting(None, "value = scale x stored + offset, where the file does not say so", LATTICE)
    offset: Number | None = setting(None, "See data.scale", LATTICE)
    crop: Region | None = setting(None, "The cells to read, as [start, stop] for each axis of space", LATTICE)
    bin: Count | Annotated[tuple[Count, ...], PerAxis] = setting(
        1, "Cells along each axis to average into one", LATTICE
    )
    dx: Positive | Annotated[tuple[Positive, ...], PerAxis] | None = setting(
        None, "Distance between cells, before data.bin; also in a PDE's run", LATTICE
    )
    dt: Positive | None = setting(None, "Time between frames, and between the steps of a PDE's run", LATTICE)
    allow_unlike: bool = setting(
        False, "Apply a law to a film of another quantity, unit or step than its own", LATTICE, may_change=True
    )
    source: str | None = setting(None, "A built-in law, surface or series to generate in place of data.path", FITTING)
    noise: NonNegative = setting(0.0, "Standard deviation of the noise added to data.source", FITTING)


@dataclass(frozen=True)
class Lattice:
    shape: Count | Annotated[tuple[Count, ...], PerAxis] | None = setting(None, "Cells along each axis", LATTICE)
    initial: str = setting("random", 'The start: "random" or a file', LATTICE, is_path=True)
    boundary: BoundaryName | Annotated[tuple[BoundaryName, ...], PerAxis] | None = setting(
        None, "What lies beyond the ends: one for all axes, or one each", LATTICE
    )
    fixed_value: Number | None = setting(None, "The value beyond a fixed boundary: a model's own, or 0", LATTICE)
    ends: dict[str, Sides | dict[str, Sides]] | None = setting(
        None, 'A PDE\'s two ends of an axis, for all channels or one: {x = [1, "edge"], v.y = [0, 0]}', (SIMULATE,)
    )


@dataclass(frozen=True)
class LawChoice:
    name: str | None = setting(None, "A built-in law, such as kaneko", (SIMULATE,))
    model: str | None = setting(None, "The path of a result that holds a fitted model", is_path=True)
    parameters: dict[str, Any] | None = setting(None, "The constants of a built-in law or of law.equation", LATTICE)
    equation: (
        Annotated[dict[str, Annotated[str, Meta(max_length=20_000)]], Meta(min_length=1, max_length=64)] | None
    ) = setting(None, 'Your own PDE, such as {u_t = "-u*u_x - u_xx - u_xxxx"}', LATTICE)
    terms: Annotated[tuple[PolynomialTerm, ...], Meta(min_length=1, max_length=100_000)] | None = setting(
        None, "Your own polynomial law, as coefficients and cell offsets", (SIMULATE,)
    )


@dataclass(frozen=True)
class Execution:
    steps: Index = setting(100, "Steps to simulate, predict or score, or to film data.source for", may_change=True)
    walltime: Positive | None = setting(
        None, "Seconds allowed; the run checkpoints and stops in time. A SLURM job's limit holds too", may_change=True
    )
    checkpoint_every: NonNegative = setting(600.0, "Seconds between checkpoints", may_change=True)
    precision: Literal["float64", "float32"] = setting("float64", "Of a simulation, or of the swarms' search", LATTICE)
    depth: Annotated[int, Meta(ge=1, le=256)] | None = setting(
        None, "Steps per sweep of memory and per halo exchange; changes speed only", LATTICE, may_change=True
    )
    tolerance: Annotated[float, Meta(ge=1e-12, le=0.1)] | None = setting(
        None, "The relative error of a PDE's sub-step, 1e-5 by default; it also sets the order in space", (SIMULATE,)
    )


@dataclass(frozen=True)
class Output:
    path: str | None = setting(None, "The result file, which -o also sets", is_path=True, may_change=True)
    picture: bool = setting(
        False, "Draw the true, predicted and error fields, as a .png beside the result", (IDENTIFY,), may_change=True
    )
    every: Count = setting(1, "Store each n-th frame", (SIMULATE,))
    frames: bool = setting(True, "Whether frames are stored; false keeps the diagnostics alone", (SIMULATE,))
    region: Region | None = setting(None, "The cells to store, as [start, stop] for each axis", (SIMULATE,))
    stride: Count | Annotated[tuple[Count, ...], PerAxis] = setting(1, "Store each n-th cell", (SIMULATE,))
    compression: Literal["none", "gzip", "lzf"] = setting("none", "How frames are compressed", (SIMULATE,))
    writers: Annotated[int, Meta(ge=1, le=4096)] = setting(1, "Ranks that write, each its own shard", (SIMULATE,))
    state: bool | None = setting(
        None, "Keep the last state, so that --resume extends from it; by default, with whole frames", (SIMULATE,)
    )


@dataclass(frozen=True)
class Diagnostics:
    every: Count | None = setting(None, "Steps between measurements: output.every by default", (SIMULATE,))
    moments: bool = setting(True, "Mean, variance, minimum and maximum", (SIMULATE,))
    histogram: Annotated[int, Meta(ge=0, le=65536)] = setting(0, "Bins of the histogram", (SIMULATE,))
    histogram_range: tuple[Number, Number] | None = setting(
        None, "Its limits: each frame's minimum and maximum by default", (SIMULATE,)
    )
    correlation: Annotated[int, Meta(ge=0, le=1024)] = setting(
        0, "Spatial correlation up to this distance", (SIMULATE,)
    )
    lyapunov: bool = setting(False, "The largest Lyapunov exponent, from a second lattice", (SIMULATE,))
    transient: Index = setting(0, "Steps left out of the exponent and of the pooled moments", (SIMULATE,))


@dataclass(frozen=True)
class Fit(DescentFit, ForecastFit):
    method: Literal["auto", "paper"] = setting("auto", "The best we know, or exactly as published", FITTING)
    form: Literal["auto", "map", "pde"] = setting(
        "auto", "A map from frame to frame, a differential equation, or whichever suits the film", (IDENTIFY,)
    )
    radius: Annotated[int, Meta(ge=0, le=MAX_RADIUS)] | None = setting(
        None, "Cells on each side that a cell sees (r)", (IDENTIFY,), defaults={"paper": 1}
    )
    lags: Annotated[int, Meta(ge=1, le=4096)] | None = setting(
        None,
        "Past frames or values that a prediction sees",
        (IDENTIFY, FORECAST),
        defaults={"identify/paper": 1, "forecast/paper": 5},
    )
    library: Annotated[tuple[Annotated[str, Meta(max_length=2000)], ...], Meta(min_length=1, max_length=600)] | None = (
        setting(None, 'The only terms to choose from, such as ["u[t,x-1]**2", "sin(u)"] or ["u*u_x"]', (IDENTIFY,))
    )
    activation: Literal["saturating", "tanh", "square", "cube"] | None = setting(
        None, "The units' nonlinearity (g)", (IDENTIFY,), defaults={"paper": "saturating"}
    )
    samples: Annotated[int, Meta(ge=1, le=10**7)] | None = setting(
        None, "Most cells whose values are fitted", (IDENTIFY,), defaults={"paper": 2000}
    )
    holdout: Annotated[float, Meta(ge=0, le=0.9)] = setting(
        0.2, "Share of the frames held out, at the end", (IDENTIFY,)
    )
    max_units: Annotated[int, Meta(ge=1, le=10_000)] = setting(
        200, "Most units and nonlinear terms (m_OPP)", (IDENTIFY,)
    )
    particles: Annotated[int, Meta(ge=2, le=100_000)] = setting(100, "Size of a swarm", (IDENTIFY,))
    iterations: Annotated[int, Meta(ge=1, le=10**7)] = setting(
        100, "Most moves of a swarm (m_PSO)", (IDENTIFY,), defaults={"paper": 500}
    )
    restarts: Annotated[int, Meta(ge=1, le=10_000)] = setting(
        2, "Swarms for each unit, of which the best is kept", (IDENTIFY,), defaults={"paper": 10}
    )
    swarm_tolerance: NonNegative = setting(
        1e-5, "A swarm stops when every squared move is below this (delta)", (IDENTIFY,)
    )
    start_range: Positive = setting(
        1.0, "Half-width of random starting weights", FITTING, defaults={"approximate/paper": 0.5}
    )
    target_esr: NonNegative = setting(
        1e-5, "The paper's pursuit stops below this error-to-signal ratio (eta)", (IDENTIFY,)
    )
    apress_penalty: NonNegative = setting(10.0, "The price of a term in the paper's APRESS (lambda)", (IDENTIFY,))
    selection: Literal["information", "err"] = setting(
        "information", "What the paper's regression ranks terms by: mutual information, or ERR", (IDENTIFY,)
    )


@dataclass(frozen=True)
class Deck:
    task: Literal["identify", "simulate", "approximate", "forecast"] = setting(IDENTIFY, "What to do")
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = setting(0, "Fixes every random choice")
    data: Data = field(default_factory=Data)
    lattice: Lattice = field(default_factory=Lattice)
    law: LawChoice = field(default_factory=LawChoice)
    fit: Fit = field(default_factory=Fit)
    run: Execution = field(default_factory=Execution)
    output: Output = field(default_factory=Output)
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
