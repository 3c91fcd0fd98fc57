"""The law that the settings name, before the lattice that it will run on is known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hpcgcnn.errors import InputError
from hpcgcnn.io.axes import space_of, state_axes
from hpcgcnn.io.films.likeness import FittedFilm
from hpcgcnn.io.films.recording import Film
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.io.results import open_result
from hpcgcnn.model.builtin import built_in, typed_law
from hpcgcnn.model.law import Law
from hpcgcnn.parallel.world import World
from hpcgcnn.settings.sections import Lattice, LawChoice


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

    @classmethod
    def fitted(cls, model: LatticeModel, name: str = "the fitted law") -> Self:
        stencil = model.law.stencil
        return cls(name, model.channel_names[: stencil.channels], stencil.dimensions, lambda _: model.law, model)

    @classmethod
    def of(cls, choice: LawChoice, world: World, key: str = "law.name") -> Self:
        given = [f"law.{name}" for name in ("name", "model", "terms") if getattr(choice, name) is not None]
        if len(given) != 1:
            raise InputError(f"set one of law.name, law.model and law.terms, not {' and '.join(given) or 'none'}")
        if choice.name is not None:
            law = built_in(choice.name, choice.parameters, key)
            return cls(choice.name, law.channels, law.dimensions, law.law)
        if choice.parameters:
            raise InputError(f"law.parameters is for a built-in law, and has no effect on {given[0]}")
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
        axes = state_axes(shape, name, self.dimensions, 1 if stacked else len(self.channel_names))
        return axes[: -len(space_of(film))] + space_of(film) if film else axes

    def on(self, shape: Sequence[int], settings: Lattice) -> Law:
        """The law for a lattice of this shape, under the user's boundary if there is one."""
        if self.dimensions not in (None, len(shape)):
            raise InputError(f"{self.name} is {self.dimensions}-D, but lattice.shape is {list(shape)}")
        law = self.build(len(shape))
        return law.under(law.boundary.overridden(settings))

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
        fitted = FittedFilm(space_of(model.axes), self.channel_names, model.units, model.dx, model.dt)
        return fitted.conform(film, self.name, allow_unlike)
