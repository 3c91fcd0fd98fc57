"""The trust report: how far a law can be believed, as arrays, tables and plain sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcgcnn.data.dataset import Dataset
from hpcgcnn.io.results import Summary
from hpcgcnn.io.trees import Tree
from hpcgcnn.model.law import Law
from hpcgcnn.optimize.scaling import Scaling
from hpcgcnn.report.climate import STEPS, TRAITS, Climate, LongRun, departures
from hpcgcnn.validation.baselines import COMPARED, Comparison
from hpcgcnn.validation.validator import longest_run, pooled

MOST_STEPS = 100
# Errors are in standard deviations of the field.
USEFUL = 0.5**0.5  # half of the variance is still explained
NOTHING = 0.95  # a one-step error that the field's mean alone would nearly match
BETTER = 0.98  # of a baseline's error
EXACT = 1e-9  # an error that is only rounding
TREND = 0.25  # of a tolerance: a change between the film's halves that counts as a drift
FEW_FRAMES = 10
NOISY = 0.3  # of the RMS change in one step: noise that would show in the statistics
SHOWN_CHANNELS = 4
COLUMNS = ("mean_shift_in_spreads", "spread_ratio", "pace_ratio", "spectrum_shift_in_octaves")


@dataclass(frozen=True, eq=False)
class Noise:
    level: np.ndarray  # (channel,): the standard deviation, or NaN where the film is too short to tell
    measured: bool  # if not, the level is an upper bound: it may include what the law misses


@dataclass(frozen=True, eq=False)
class Skill:
    comparison: Comparison
    spread: np.ndarray  # (channel,): the standard deviation of the held-out frames

    @classmethod
    def of(cls, law: Law, linear: Law, held_out: Dataset) -> Self | None:
        """As far ahead as leaves room for several origins. None if no held-out cell can be predicted."""
        comparison = Comparison.of(law, linear, held_out, longest_run(held_out, law.stencil.lags, MOST_STEPS))
        if comparison is None:
            return None
        frames = [held_out.clips[clip].values[time, : held_out.channels] for clip, time in held_out.steps]
        values = (row[~np.isnan(row), None] for row in np.hstack([f.reshape(len(f), -1) for f in frames]))
        return cls(comparison, np.array([Scaling.to_unit_variance(v).spread[0] * (v.min() < v.max()) for v in values]))

    @property
    def errors(self) -> np.ndarray:
        return self.comparison.errors

    @property
    def steps(self) -> int:
        return self.errors.shape[1]

    @property
    def relative(self) -> np.ndarray:
        """(law, step): errors as shares of the standard deviation, so that each channel that varies counts alike."""
        varies = self.spread > 0
        with np.errstate(over="ignore"):
            return pooled(self.errors[..., varies] / self.spread[varies])

    @property
    def useful_steps(self) -> int:
        return int(np.cumprod(self.relative[0] <= USEFUL).sum()) if self.spread.any() else self.steps


def _count(steps: int) -> str:
    return f"{steps} step{'s' * (steps != 1)}"


def _listed(words: Sequence[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _on_skill(skill: Skill | None) -> Iterator[str]:
    if skill is None:
        yield "The law is untested: there are no held-out cells to predict."
        return
    if not skill.spread.any():
        yield "The law is untested: the held-out frames are constant."
        return
    model, *baselines = skill.relative
    if not model[0] < NOTHING:
        yield f"The law predicts nothing: its error after one step is {model[0]:.3g} standard deviations."
        return
    if skill.useful_steps == skill.steps:
        yield f"The prediction stays useful for at least {_count(skill.steps)}, as far as the held-out frames show."
    elif skill.useful_steps:
        yield f"The prediction stays useful for {_count(skill.useful_steps)}; then it misses half the variance."
    else:
        yield f"The prediction is weak: even one step ahead it explains only {1 - model[0] ** 2:.0%} of the variance."
    tested = slice(max(skill.useful_steps, 1))
    for name, baseline in zip([*COMPARED.values()][1:], baselines, strict=True):
        if pooled(model[tested]) >= BETTER * pooled(baseline[tested]) - EXACT:
            yield f"It is no better than the {name}."
            return


def _on_long_run(run: LongRun, noise: Noise) -> Iterator[str]:
    if run.law is None:
        yield f"A long run diverges at step {run.finite_steps + 1}: use this law for short predictions only."
        return
    departed, trend = departures(run.law.against(run.data)), departures(run.data.against(run.earlier))
    holds = np.abs(departed) <= 1
    foreshadowed = trend * np.sign(departed) > TREND
    same = [trait for trait, held in zip(TRAITS, holds, strict=True) if held.all()]
    lost = [trait for trait in TRAITS if trait not in same]
    keeps = f" and keeps the data's {_listed(same, 'and')}" if same else ", but keeps none of the data's statistics"
    loses = f", but not their {_listed(lost, 'or')}" if same and lost else ""
    yield f"A run of {STEPS:,} steps stays finite{keeps}{loses}."
    if lost and run.frames < FEW_FRAMES:
        yield f"The film's {run.frames} frames are too few to show which statistics last."
    elif drifting := [t for t, rows in zip(TRAITS, holds | foreshadowed, strict=True) if t in lost and rows.all()]:
        yield f"The film itself drifts the same way in its {_listed(drifting, 'and')}, so that change may be real."
    elif lost and not noise.measured and (noise.level / run.unit > NOISY * run.data.pace).any():
        yield "The film may have noise, which the run lacks: that would account for some of the difference."


@dataclass(frozen=True, eq=False)
class Trust:
    skill: Skill | None
    run: LongRun | None
    noise: Noise

    def summary(self, channel_names: Sequence[str]) -> Summary:
        summary: Summary = {"noise" if self.noise.measured else "noise_at_most": self.noise.level.tolist()}
        sentences = list(_on_skill(self.skill))
        if self.skill:
            summary["held_out_rmse"] = self.skill.comparison.rows()
            summary["useful_steps"] = self.skill.useful_steps
        if self.run:
            sentences += _on_long_run(self.run, self.noise)
        if self.run and self.run.law:
            comparison = self.run.law.against(self.run.data)
            worst_first = np.argsort((np.abs(departures(comparison)) <= 1).sum(axis=0), kind="stable")
            summary["long_run_against_data"] = [
                {"channel": channel_names[c], **dict(zip(COLUMNS, comparison[:, c].round(3).tolist(), strict=True))}
                for c in sorted(worst_first[:SHOWN_CHANNELS])
            ]
        return summary | {"trust": sentences}

    def tree(self, space: str) -> Tree:
        groups = {
            "noise": vars(self.noise),
            "held_out": self.skill and _skill_tree(self.skill),
            "long_run": self.run and _run_tree(self.run, space),
        }
        return {name: group for name, group in groups.items() if group}


def _skill_tree(skill: Skill) -> Tree:
    return {
        **dict(zip(COMPARED, pooled(skill.errors), strict=True)),
        "by_channel": dict(zip(COMPARED, skill.errors, strict=True)),
        "interior": skill.comparison.interior,
        "spread": skill.spread,
        "useful_steps": skill.useful_steps,
    }


def _run_tree(run: LongRun, space: str) -> Tree:
    def in_data_units(climate: Climate) -> Tree:
        with np.errstate(over="ignore"):
            amplitudes = [run.unit[:, None] * np.sqrt(power) for power in climate.spectra]
            mean, spread, pace = run.unit * [climate.mean, climate.spread, climate.pace]
        spectra = {f"spectrum_{axis}": amplitude for axis, amplitude in zip(space, amplitudes, strict=True)}
        return {"mean": run.centre + mean, "spread": spread, "pace": pace, **spectra}

    tree = {"finite_steps": run.finite_steps, "shape": np.array(run.shape), "data": in_data_units(run.data)}
    return tree | ({"law": in_data_units(run.law)} if run.law else {})
