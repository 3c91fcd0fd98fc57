"""The law that the settings name, before the lattice that it will run on is known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hpcgcnn.errors import InputError
from hpcgcnn.io.axes import SPACE, space_of, state_axes
from hpcgcnn.io.films.likeness import FittedFilm, require_one_grid
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.labels import Units
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.io.results import open_result
from hpcgcnn.model.builtin import built_in, typed_law
from hpcgcnn.model.law import Law, Rate
from hpcgcnn.model.typed_equation import TypedEquation
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.deck import per_axis, require_unset
from hpcgcnn.settings.declare import SIMULATE
from hpcgcnn.settings.sections import Deck, Lattice, LawChoice


def read_model(path: str | Path, world: World) -> LatticeModel:
    """Rank 0 reads a stored model, and hands its weights to the others."""

    def read() -> LatticeModel:
        with open_result(Path(path)) as file:
            return LatticeModel.stored_in(file)

    return world.from_root(read, LatticeModel)


@dataclass(frozen=True)
class ChosenLaw:
    name: str
    channel_names: tuple[str, ...]
    dimensions: int | None  # None if it suits any lattice
    build: Callable[[int], Law]
    model: LatticeModel | None = None
    typed: TypedEquation | None = None
    usual_dimensions: int | None = None  # of a lattice about which nothing else is known
    # Of a differential equation, once `spaced`.
    rate: Rate | None = None
    space: str = ""

    @classmethod
    def fitted(cls, model: LatticeModel, name: str = "the fitted law") -> Self:
        stencil = model.law.stencil
        return cls(name, model.channel_names[: stencil.channels], stencil.dimensions, lambda _: model.law, model)

    @classmethod
    def of(cls, choice: LawChoice, world: World, key: str = "law.name") -> Self:
        given = [f"law.{name}" for name in ("name", "model", "terms", "equation") if getattr(choice, name) is not None]
        if len(given) != 1:
            raise InputError(
                f"set one of law.name, law.model, law.terms and law.equation, not {' and '.join(given) or 'none'}"
            )
        if choice.name is not None:
            law = built_in(choice.name, choice.parameters, key)
            return cls(choice.name, law.channels, law.dimensions, law.law)
        if choice.equation is not None:
            typed = TypedEquation.of(choice.equation, choice.parameters)
            usual = typed.dimensions or None
            return cls("law.equation", tuple(typed.sides), None, lambda n: typed.law(SPACE[-n:]), None, typed, usual)
        if choice.parameters:
            raise InputError(f"law.parameters is for a built-in law or law.equation, and has no effect on {given[0]}")
        if choice.model is not None:
            return cls.fitted(read_model(choice.model, world), choice.model)
        written = typed_law(choice.terms or ())
        names = tuple(f"u{channel}" for channel in range(written.stencil.channels))
        return cls("law.terms", names, written.stencil.dimensions, lambda _: written)

    def guess_axes(self, shape: Sequence[int], name: str, stacked: bool) -> str:
        """The axes of a frame or a film to start from: those that the model was fitted with, if they can be."""
        film = (self.model.axes.replace("c", "") if stacked else self.model.axes) if self.model else ""
        for axes in (axes for axes in (film, film.replace("t", "")) if axes and len(axes) == len(shape)):
            return axes
        axes = state_axes(
            shape, name, self.dimensions or self.usual_dimensions, 1 if stacked else len(self.channel_names)
        )
        return axes[: -len(space_of(film))] + space_of(film) if film else axes

    def on(self, shape: Sequence[int], settings: Lattice) -> Law:
        """The law for a lattice of this shape, under the user's boundary if there is one."""
        if self.dimensions not in (None, len(shape)):
            raise InputError(f"{self.name} is {self.dimensions}-D, but lattice.shape is {list(shape)}")
        law = self.build(len(shape))
        boundary = law.boundary.overridden(settings)
        return law.under(boundary.with_ends(settings, self.channel_names, self.space) if self.rate else boundary)

    @property
    def units(self) -> Units:
        return self.model.units if self.model else Units()

    @property
    def steps(self) -> tuple[tuple[float, ...] | None, float | None]:
        """The law's dx and dt, if it has them."""
        known = self.model or self.rate
        return (known.dx, known.dt) if known else (None, None)

    def spaced(self, deck: Deck, space: str, own: Sequence[float | None] = ()) -> Self:
        """A differential equation on the start's `own` dt and each dx; else on the deck's; else on the fit's, or 1."""
        law = self.typed.law(space) if self.typed else self.model.law if self.model else None
        if law is None or law.rate is None:
            require_unset(deck, ("run.tolerance", "lattice.ends") * (deck.task == SIMULATE), "a map")
            return self
        if len(space) != len(law.rate.dx):
            return self  # which `on` refuses
        own = own or (deck.data.dt, *per_axis("data.dx", deck.data.dx, len(space)))
        dt, *dx = (step or usual for step, usual in zip(own, (law.rate.dt, *law.rate.dx), strict=True))
        rate = Rate(law.rate.order, tuple(dx), dt, deck.run.tolerance or law.rate.tolerance)
        run, model = replace(law, rate=rate), self.model
        if model:
            model = replace(model, law=run, dx=rate.dx if any(own[1:]) else model.dx, dt=own[0] or model.dt)
        space = space_of(model.axes) if model else space
        return replace(self, dimensions=len(space), build=lambda _: run, model=model, rate=rate, space=space)

    def started(self, film: Film, deck: Deck, allow_unlike: bool) -> tuple[Self, Film]:
        """The law for a run from this film, and the film `suited` to it."""
        recording = self.suited(film, allow_unlike=True).recordings[-1]
        axes = {"t": recording.stamps} | {letter: recording.places.get(letter) for letter in recording.space}
        own = [abs(axis.step) or None if axis else None for axis in axes.values()]
        if self.typed and not allow_unlike:
            require_one_grid(film)
        if self.model:  # a law in cells and frames knows nothing of a file's steps, but a setting may scale them
            is_set = deck.data.dt, *[deck.data.dx] * len(recording.space)
            own = [
                step or (given if wanted else None)
                for step, given, wanted in zip(self._fitted(self.model).steps_of(recording), own, is_set, strict=True)
            ]
        chosen = self.spaced(deck, recording.space, own)
        return chosen, chosen.suited(film, allow_unlike)

    def _fitted(self, model: LatticeModel) -> FittedFilm:
        return FittedFilm(space_of(model.axes), self.channel_names, model.units, model.dx, model.dt)

    def suited(self, film: Film, allow_unlike: bool) -> Film:
        """The film, with its axes and channels in the law's order; or a refusal."""
        recording = film.recordings[0]
        channels, dimensions = len(self.channel_names), self.dimensions or len(recording.shape)
        if (recording.channels, len(recording.shape)) != (channels, dimensions):
            raise InputError(
                f"{self.name} is {dimensions}-D with {channels} channel(s), but {recording.name} has "
                f'{recording.channels} on cells {recording.shape}, if its axes are "{recording.axes}" (data.axes)'
            )
        if (model := self.model) is None:
            return film.matched(recording.space, self.channel_names)
        return self._fitted(model).conform(film, self.name, allow_unlike)
