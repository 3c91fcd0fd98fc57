"""Users' names and equations in LaTeX, for a plain pdflatex with amsmath."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from hpcgcnn.report.notation import Definitions, as_latex
from hpcgcnn.report.text import UNBREAKABLE

LINE_WIDTH = 88  # in characters, of a whole line
DISPLAY_LINES = 30  # TeX holds a display in memory whole
WORD = re.compile(r"[A-Za-z][A-Za-z0-9]{0,7}")
LONGEST_NAME = 200
PREAMBLE = r"""\documentclass[fleqn]{article}
\usepackage{amsmath}
\allowdisplaybreaks
\setlength{\mathindent}{0pt}
\setlength{\parindent}{0pt}
\addtolength{\textwidth}{4cm}
\addtolength{\oddsidemargin}{-2cm}
\raggedright
"""
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))
SIGNS = {"°": r"$^\circ$", "ß": r"{\ss}", "ø": r"{\o}", "²": "$^2$", "³": "$^3$", "\N{MICRO SIGN}": r"$\mu$"}
GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa mu nu xi pi rho sigma tau phi chi psi omega"
CAPITAL_GREEK = "Gamma Delta Theta Xi Pi Sigma Phi Psi Omega"
SIGNS |= {unicodedata.lookup(f"GREEK SMALL LETTER {name}"): f"$\\{name}$" for name in GREEK.split()}
SIGNS |= {unicodedata.lookup(f"GREEK CAPITAL LETTER {name}"): f"$\\{name}$" for name in CAPITAL_GREEK.split()}
SIGNS |= {"λ": r"$\lambda$", "Λ": r"$\Lambda$"}


def _character(character: str) -> str:
    """The typewriter font has all of ASCII. What no font of plain LaTeX has is given by its number."""
    base, *marks = list(unicodedata.normalize("NFD", character))
    if character.isascii() and character.isprintable():
        return character if character.isalnum() or character == " " else rf"\symbol{{{ord(character)}}}"
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return rf"\{ACCENTS[marks[0]]}{{{base}}}"
    return SIGNS.get(character, f"<U+{ord(character):04X}>")


def text(name: str) -> str:
    """Whatever the name holds, LaTeX only prints it."""
    return rf"\texttt{{{''.join(map(_character, name[:LONGEST_NAME]))}}}"


def symbols(names: Sequence[str], reserved: Iterable[str]) -> tuple[list[str], str]:
    """A symbol for each name, and the sentence that explains those that are not the name itself."""
    taken, found, legend = set(reserved), [], []
    for k, name in enumerate(names, 1):
        if WORD.fullmatch(name) and name not in taken:
            found.append(name if len(name) == 1 else rf"\mathit{{{name}}}")
        else:
            found.append(rf"{{\mathrm{{c}}_{{{k}}}}}")
            legend.append(f"${found[-1]}$ is {text(name)}")
        taken.add(name)
    return found, "Here {}.".format(",\n".join(legend)) if legend else ""


def _width(latex: str) -> int:
    return len(re.sub(r"\\math\w+|\\operatorname|[\\{}_^]", "", latex).replace("times", "xx"))


def _lines(left: str, right: str, room: int) -> Iterator[str]:
    line, used = f"{left} &=", 0
    for term in (each.replace(UNBREAKABLE, " ") for each in right.split(" ")):
        if used and used + _width(term) > room:
            yield line
            line, used = r"&\quad{}", 2
        line, used = f"{line} {term}", used + _width(term) + 1
    yield line


def display(equations: Definitions) -> str:
    """Left and right sides, aligned, and broken across lines and pages."""
    room = LINE_WIDTH - max((_width(left) for left, _ in equations), default=0)
    lines = [line for left, right in equations for line in _lines(left, as_latex(right), room)]
    parts = (" \\\\\n".join(lines[first : first + DISPLAY_LINES]) for first in range(0, len(lines), DISPLAY_LINES))
    return "\n".join(f"\\begin{{align*}}\n{part}\n\\end{{align*}}" for part in parts)


def document(paragraphs: Iterable[str]) -> str:
    body = "\n\n".join(filter(None, paragraphs))
    return f"{PREAMBLE}\\begin{{document}}\n\n{body}\n\n\\end{{document}}\n"
