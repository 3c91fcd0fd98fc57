"""A finished simulation's result file: writing it, and going on from it."""

import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial

import h5py
import numpy as np

from hpcgcnn.boxes import cells_in, slabs, whole
from hpcgcnn.errors import InputError, changed_input
from hpcgcnn.io.failures import writing
from hpcgcnn.io.frames import FRAMES, RESTART_STATE, StoredFrames
from hpcgcnn.io.hdf5 import whole_file
from hpcgcnn.io.laws import LatticeModel
from hpcgcnn.io.outputs import own_shards
from hpcgcnn.io.results import Summary, open_result, stored_summary
from hpcgcnn.io.scales import label_axes
from hpcgcnn.io.trees import read_tree, write_tree
from hpcgcnn.parallel.packing import pack
from hpcgcnn.parallel.slabs import scatter
from hpcgcnn.simulation.diagnostics import Table
from hpcgcnn.simulation.lyapunov import Growth
from hpcgcnn.simulation.simulation import RestartPoint, Simulation
from hpcgcnn.tasks.run import Run

# Each diagnostic's axes after that of the step. A file has no axis for a single channel.
MEASURED = {
    **dict.fromkeys(("mean", "variance", "minimum", "maximum"), ("channel",)),
    "histogram": ("channel", "bin"),
    "histogram_edges": ("channel", "edge"),
    "correlation": ("channel", "axis", "distance"),
    "lyapunov": (),
}


def _stores_whole_frames(simulation: Simulation) -> bool:
    return simulation.deck.output.frames and simulation.store.sharding.shape == simulation.start.shape


def adds_state(simulation: Simulation, step: int) -> bool:
    """Whether a result that ends at `step` holds the last state beside its frames."""
    wanted = _stores_whole_frames(simulation) if simulation.deck.output.state is None else simulation.deck.output.state
    return wanted and not _last_frame_is_state(simulation, step)


def _last_frame_is_state(simulation: Simulation, step: int) -> bool:
    is_stored = _stores_whole_frames(simulation) and step % simulation.deck.output.every == 0
    is_cleaned = simulation.start.law.assimilates and not step  # frame 0 is stored as it was given
    return is_stored and simulation.stepper.program.lags == 1 and simulation.twin is None and not is_cleaned


def publish(simulation: Simulation, run: Run, summary: Summary) -> None:
    world, step, has_frames = run.world, simulation.stepper.step, run.deck.output.frames
    consumed = simulation.start.consumed(step, world)
    replaced = world.on_root(lambda: own_shards(run.path)) or set()
    if has_frames:
        simulation.store.prepare()
    with ExitStack() as stack:
        opening = simulation.store.result_file if has_frames else partial(whole_file, run.path, run.workspace.folder)
        file = world.on_root(lambda: stack.enter_context(opening()))
        if adds_state(simulation, step):
            sharding = replace(simulation.state_sharding, writers=1, compression=run.deck.output.compression)
            create = cache(lambda _: sharding.create(file, RESTART_STATE, len(simulation.levels())))
            simulation.write_levels(sharding, create)

        def complete() -> None:
            with writing(run.path):
                _describe(file, simulation, run, summary, consumed)
                stack.close()
            run.workspace.clear()
            for shard in replaced - own_shards(run.path):
                shard.unlink(missing_ok=True)

        run.take_timing()
        world.on_root(complete)


def _describe(file: h5py.File, simulation: Simulation, run: Run, summary: Summary, consumed: str) -> None:
    start, step, model = simulation.start, simulation.stepper.step, simulation.start.chosen.model
    channel = {"channel": np.array(start.chosen.channel_names)} if len(start.chosen.channel_names) > 1 else {}
    restart = {
        "step": step,
        "consumed": consumed,
        **(vars(simulation.twin.growth) if simulation.twin else {}),
    }
    contents = {
        "resumed_from_step": simulation.resumed_from,
        "diverged_at_step": simulation.diverged_at,
        "restart": restart,
        "model": model and model.tree(),
    }
    write_tree(file, run.header(summary) | contents)
    for dimension, label in zip(
        getattr(file.get(RESTART_STATE), "dims", ()), ("frame", *channel, *start.axes), strict=False
    ):
        dimension.label = label
    if FRAMES in file:
        steps = np.arange(len(file[FRAMES])) * run.deck.output.every
        cells = {name: range(s.start, s.stop, s.step) for name, s in zip(start.axes, simulation.selection, strict=True)}
        label_axes(file[FRAMES], {"step": steps, **channel, **cells})
        write_tree(file, start.labels(FRAMES, steps, simulation.selection))
    _write_table(
        file.create_group("diagnostics"), simulation.recorder.table, channel | {"axis": np.array([*start.axes])}
    )


def _write_table(group: h5py.Group, table: Table, names: dict[str, np.ndarray]) -> None:
    group["step"] = table["step"]
    group["step"].make_scale("step")
    for name in (name for name in MEASURED if name in table):
        rows, axes = table[name], MEASURED[name]
        if axes and "channel" not in names:
            rows, axes = rows[:, 0], axes[1:]
        inner = {axis: names.get(axis, range(size)) for axis, size in zip(axes, rows.shape[1:], strict=True)}
        label_axes(group.create_dataset(name, data=rows), {"step": table["step"], **inner})


def _stored_table(group: h5py.Group, channels: int) -> Table:
    arrays = {name: group[name][...] for name in ("step", *MEASURED) if name in group}
    return {name: rows[:, None] if channels == 1 and MEASURED.get(name) else rows for name, rows in arrays.items()}


def _is_stored_in(model: LatticeModel, file: h5py.File) -> bool:
    """Both are written out by this release, so the format in which either was stored does not count."""
    stored = {"space_directions": model.units.space_directions} | read_tree(file["model"])  # 0.2 stored none
    return pack(LatticeModel.from_tree(stored).tree()) == pack(model.tree())


def require_same_inputs(simulation: Simulation, run: Run) -> None:
    """Refuse a finished result that another fitted law, start or drive has made. The deck pins any other law."""
    start = simulation.start

    def read() -> tuple[int, str | None, int]:
        with open_result(run.path) as file:
            if start.chosen.model and not _is_stored_in(start.chosen.model, file):
                raise changed_input(run.path, "the model")
            if tuple(stored_summary(file)["cells"]) != start.shape:
                raise changed_input(run.path, "the start")
            return file["restart"].attrs["step"], file["restart"].attrs.get("consumed"), len(file.get(FRAMES, ()))

    steps, consumed, frames = run.world.from_root(read, tuple[int, str | None, int])
    if consumed is not None:
        start.require_consumed(consumed, steps, run.world, run.path)
    elif start.film or start.drive:
        _require_replayed(simulation, run, steps, frames)


def _require_replayed(simulation: Simulation, run: Run, steps: int, frames: int) -> None:
    """For a result that has no hash of its inputs: compute again the stored frames that they act on.

    Each frame follows from the stored one before it, so that rounding does not grow in a chaotic run.
    """
    start, stepper, store, every = simulation.start, simulation.stepper, simulation.store, run.deck.output.every
    acting = steps if start.initial.drive_moves else min(steps, start.drive is not None or stepper.program.lags > 1)
    wanted = -(-acting // every) + 1
    sharding, tolerance = replace(store.sharding, writers=1), np.finfo(stepper.precision).eps ** 0.5
    start.fill(stepper)
    start.initial.begin(stepper)
    for frame in range(min(wanted, frames)):
        stepper.advance(frame * every - stepper.step)
        ours, theirs = (cells_in(level, simulation.stored_cells) for level in (stepper.field(), stepper.spare()))
        scatter(store.decomposition, partial(sharding.read, [run.path], FRAMES, frame), theirs)
        pairs = ((ours[slab], theirs[slab]) for slab in slabs(whole(ours.shape)))
        agree = all(np.allclose(a, b, 0, tolerance * np.abs(np.nan_to_num(b)).max(), equal_nan=True) for a, b in pairs)
        if run.world.maximum(np.array([int(not agree)]))[0]:
            raise changed_input(run.path, "the start or the drive")
        ours[...] = theirs
    if (frames < wanted or not _stores_whole_frames(simulation)) and run.world.is_root:
        warnings.warn(
            f"{run.path} has no hash of its start and drive, so only its stored cells were checked against them",
            stacklevel=1,
        )


def extend(simulation: Simulation, run: Run) -> None:
    """Go on from the finished result. One that kept no state is computed again, which gives the same bits."""

    def read() -> tuple[RestartPoint, str | None, int]:
        with open_result(run.path) as file:
            restart = dict(file["restart"].attrs)
            if restart["step"] > run.deck.run.steps:
                raise InputError(
                    f"cannot resume: run.steps is {run.deck.run.steps}, but {run.path} has {restart['step']}"
                )
            growth = Growth(restart["distance"], restart["logarithm"], restart["steps"]) if simulation.twin else None
            table = _stored_table(file["diagnostics"], simulation.start.law.stencil.channels)
            point = RestartPoint(restart["step"], StoredFrames.in_result(file), table, growth)
            if _last_frame_is_state(simulation, point.step):
                return point, FRAMES, len(file[FRAMES]) - 1
            return point, RESTART_STATE if RESTART_STATE in file else None, 0

    point, dataset, first = run.world.from_root(read, tuple[RestartPoint, str | None, int])
    if dataset is not None:
        sharding = replace(simulation.state_sharding, writers=1)
        simulation.resume(point, lambda level, box: sharding.read([run.path], dataset, first + level, box))
