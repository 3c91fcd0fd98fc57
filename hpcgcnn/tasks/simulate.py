"""`simulate`: a law, run on a lattice that is cut among the ranks."""

import math
import time
from pathlib import Path

import numpy as np

from hpcgcnn.io.results import Summary
from hpcgcnn.io.workspace import Workspace
from hpcgcnn.parallel.world import World
from hpcgcnn.report.equation import boundary_in_words
from hpcgcnn.running.resources import BASE_BYTES, byte_size, require_disk, require_memory
from hpcgcnn.settings.sections import Deck
from hpcgcnn.simulation.blocking import SWEEP_COST
from hpcgcnn.simulation.simulation import Simulation
from hpcgcnn.simulation.start import Start
from hpcgcnn.tasks.run import Run
from hpcgcnn.tasks.simulation_result import adds_state, extend, publish, require_same_inputs

BEST_COMPRESSION = 1000  # gzip's limit: a compressed run is refused only if it cannot possibly fit
SMALLER_OUTPUT = "Store less with output.every, output.region, output.stride or output.frames"


def _disk_bytes(simulation: Simulation, resumes: bool) -> float:
    deck, store = simulation.deck, simulation.store
    frames: float = store.capacity * store.sharding.frame_bytes * deck.output.frames
    frames /= 1 if deck.output.compression == "none" else BEST_COMPRESSION
    state = simulation.snapshot_bytes()
    result = frames + state * adds_state(simulation, deck.run.steps)
    seconds = deck.run.steps * simulation.step_cost / SWEEP_COST
    checkpoints = seconds > min(deck.run.checkpoint_every, deck.run.walltime or math.inf)
    # Segments are copied into the result, and a checkpoint is written before the last one is removed.
    return result + (frames + 2 * state) * (checkpoints and not resumes)


def _planned(deck: Deck, world: World, workspace: Workspace, resumes: bool = False) -> Simulation:
    simulation = Simulation(Start.of(deck, world), deck, world, workspace)
    require_memory(
        world, simulation.memory, f"lattice.shape = {list(simulation.start.shape)} for {deck.run.steps} steps"
    )
    needed = _disk_bytes(simulation, resumes)
    world.on_root(lambda: require_disk(needed, workspace.free_bytes(), workspace.result, SMALLER_OUTPUT))
    return simulation


def _outline(simulation: Simulation) -> Summary:
    start, rate, typed = simulation.start, simulation.start.law.rate, simulation.deck.law.equation
    of_rate: Summary = (
        {"order_in_time": rate.order, "axes": start.axes, "dx": rate.dx, "dt": rate.dt, "tolerance": rate.tolerance}
        if rate
        else {}
    )
    if start.law.boundary.sides:
        of_rate["ends"] = boundary_in_words(start.law.boundary, start.axes, start.chosen.channel_names)
    return {
        "data": start.account,
        "law": start.chosen.name,
        **({"equation": [f"{left} = {right}" for left, right in typed.items()]} if typed else {}),
        **of_rate,
        "cells": start.shape,
        "boundary": start.law.boundary.kinds,
        "precision": simulation.deck.run.precision,
        "blocks": simulation.decomposition.grid,
        "steps_per_sweep": simulation.stepper.depth,
    }


def check(deck: Deck, world: World) -> Summary:
    simulation = _planned(deck, world, Workspace(Path(deck.output.path or "result.h5").absolute()))
    memory = BASE_BYTES + world.maximum(np.array([float(simulation.memory)]))[0]
    needs = {
        "ranks": world.size,
        "memory_per_rank": byte_size(memory),
        "disk": byte_size(_disk_bytes(simulation, False)),
    }
    return _outline(simulation) | needs


def execute(run: Run) -> Summary:
    simulation = _planned(run.deck, run.world, run.workspace, resumes=run.checkpoint is not None)
    simulation.allocate()
    if run.finished:
        require_same_inputs(simulation, run)
    model = simulation.start.chosen.model  # the deck pins any other law, and the simulation checks its own data
    driver = run.driver(model and model.tree())
    began = time.monotonic()
    try:
        if run.finished:
            extend(simulation, run)
        driver.complete(simulation)
        summary = _summary(simulation, time.monotonic() - began)
        publish(simulation, run, summary)
    finally:
        simulation.store.abandon()
    if error := simulation.cut_short:
        raise type(error)(f"{error}. What came before it is in {run.path}")
    return summary


def _summary(simulation: Simulation, seconds: float) -> Summary:
    step, table, model = simulation.stepper.step, simulation.recorder.table, simulation.start.chosen.model
    updates = (step - simulation.resumed_from) * math.prod(simulation.start.shape)
    summary = _outline(simulation) | {
        "steps": step,
        "frames_stored": simulation.store.count,
        "million_cell_updates_a_second": updates / seconds / 1e6,
    }
    optional = {
        "resumed_from_step": simulation.resumed_from,
        "diverged_at_step": simulation.diverged_at,
        "steps_by_the_starter": min(simulation.start.initial.warm_up(simulation.start.law), step),
        "masked_cells": simulation.stepper.masked_cells,
        "warning": model and model.range_warning(table["minimum"], table["maximum"], simulation.measure_every),
    }
    summary |= {name: value for name, value in optional.items() if value}
    later = table["step"] >= simulation.deck.diagnostics.transient
    if "mean" in table and later.any():
        means, variances = table["mean"][later], table["variance"][later]
        with np.errstate(over="ignore", invalid="ignore"):
            pooled = {
                "mean": means.mean(0),
                "variance": variances.mean(0) + means.var(0),
                "minimum": table["minimum"][later].min(0),
                "maximum": table["maximum"][later].max(0),
            }
        summary["over_the_measured_steps"] = [
            {"channel": channel} | {name: values[c] for name, values in pooled.items()}
            for c, channel in enumerate(simulation.start.chosen.channel_names)
        ]
    if simulation.twin:
        summary["lyapunov_exponent"] = simulation.twin.growth.exponent
    return summary
