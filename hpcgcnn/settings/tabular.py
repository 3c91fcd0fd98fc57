"""Settings of tables and of gradient descent, which `approximate` and `forecast` share."""

from dataclasses import dataclass

from hpcgcnn.settings.declare import TABULAR, setting


@dataclass(frozen=True)
class TableData:
    test: str | None = setting(None, "Data that is only scored, and that picks the winner", TABULAR, is_path=True)


@dataclass(frozen=True)
class DescentFit:
    direct_links: bool = setting(True, "Whether inputs also link straight to the output", TABULAR)
