"""Which figures suit a result, and the HTML report of them: one file that needs no network and no scripts."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import h5py
import jinja2

from hpcgcnn.figures.forecasts import forecast_figures
from hpcgcnn.figures.labels import channels_of
from hpcgcnn.figures.prediction import prediction_figures
from hpcgcnn.figures.selection import selection_figures
from hpcgcnn.figures.simulation import simulation_figures
from hpcgcnn.figures.style import Illustration
from hpcgcnn.figures.tables import table_figures
from hpcgcnn.figures.templates import TemplateLayout, law_templates, template_figures
from hpcgcnn.figures.trust import trust_figures
from hpcgcnn.io.laws import KIND, LatticeModel
from hpcgcnn.io.results import Summary, model_group
from hpcgcnn.report.text import entries

TRUST = ("trust", "useful_steps", "noise", "noise_at_most", "held_out_rmse", "long_run_against_data")
# What a summary without `data` says of its input.
ABOUT_THE_DATA = ("axes", "recordings", "series", "inputs", "target", "points", "missing", "rows", "law", "cells")
TASKS = {"identify": "Identification", "simulate": "Simulation", "approximate": "Approximation", "forecast": "Forecast"}
PLATFORM = ("platform", "python_version", "numpy_version", "format_version", "fingerprint")
TIMING_FACTS = ("seconds", "nodes", "shared_cores")


def _law_figures(file: h5py.File) -> Iterator[Illustration]:
    model, channels = LatticeModel.stored_in(file), channels_of(file)
    yield from prediction_figures(file)
    yield from trust_figures(file, channels)
    yield from selection_figures(file, channels)
    if not model.law.rate:
        yield from template_figures(law_templates(model), TemplateLayout.of_law(model))


def illustrations(file: h5py.File) -> Iterator[Illustration]:
    """One at a time, so that only one figure is in memory. Call it inside `styled`."""
    if "diagnostics" in file:
        return simulation_figures(file)
    if "forecast" in file:
        return forecast_figures(file)
    return _law_figures(file) if model_group(file).attrs["kind"] == KIND else table_figures(file)


@dataclass(frozen=True)
class ReportImage:
    title: str
    caption: str
    file_name: str
    image: bytes  # PNG or GIF
    inches: float  # its width

    @property
    def address(self) -> str:
        kind = "gif" if self.file_name.endswith(".gif") else "png"
        return f"data:image/{kind};base64,{base64.b64encode(self.image).decode()}"


def _timing(file: h5py.File) -> Summary:
    attributes = file["timing"].attrs if "timing" in file else {}
    return {name: attributes[name] for name in TIMING_FACTS if name in attributes}


def page(file: h5py.File, overview: Summary, images: list[ReportImage]) -> bytes:
    """`overview` is what `show` prints."""
    summary = dict(overview)

    def take(keys: tuple[str, ...]) -> Summary:
        return {key: summary.pop(key) for key in keys if key in summary}

    data = summary.pop("data", None) or take(ABOUT_THE_DATA)
    task, model, trust = summary.pop("task"), summary.pop("model", ""), take(TRUST)
    provenance = summary.pop("provenance") | {name: file.attrs[name] for name in PLATFORM if name in file.attrs}
    timing = take(("seconds_by_phase",)) | _timing(file)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    parts = {"data": data, "summary": summary, "trust": trust, "timing": timing, "provenance": provenance}
    return template.render(
        name=Path(file.filename).name,
        task=TASKS[task],
        illustrations=images,
        model=model,
        deck=file.attrs["deck"],
        **{name: list(entries(part)) for name, part in parts.items()},
    ).encode(errors="replace")
