"""A confusion matrix as a picture."""

import io
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure

MAX_LABELS = 80  # More would not be readable; the most confused ones are drawn.
MAX_LENGTH = 32
CELL = 0.36  # Inches.


def draw(labels: list[str], counts: np.ndarray) -> bytes:
    """Draw counts [gold, predicted] as a PNG, shading each by its share of its gold label."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(mistakes, kind="stable")[-MAX_LABELS:])
    counts, shares = counts[np.ix_(shown, shown)], shares[np.ix_(shown, shown)]
    names, fonts = _legible([labels[i] for i in shown])

    side = max(3, CELL * len(shown))
    figure = Figure(figsize=(side, side))
    axes = figure.add_axes((0, 0, 1, 1))
    # Correct cells are blue and wrong ones red. The square root keeps a rare mistake visible.
    signed = np.sqrt(shares) * np.where(np.eye(len(shown)), 1, -1)
    axes.pcolormesh(signed, cmap="RdBu", vmin=-1.2, vmax=1.2, edgecolors="0.88", linewidth=0.4)
    axes.invert_yaxis()
    for gold, guess in zip(*counts.nonzero(), strict=True):
        count = int(counts[gold, guess])
        colour = "white" if shares[gold, guess] > 0.5 else "black"
        size = min(9, 36 / len(str(count)))
        axes.text(
            guess + 0.5, gold + 0.5, str(count), ha="center", va="center", color=colour, size=size
        )
    style: dict[str, Any] = {"family": fonts, "size": 9, "parse_math": False}
    axes.set_xticks(np.arange(len(shown)) + 0.5, names, rotation=90, **style)
    axes.set_yticks(np.arange(len(shown)) + 0.5, names, **style)
    axes.set(xlabel="predicted", ylabel="gold")
    if len(shown) < len(labels):
        axes.set_title(f"The {len(shown)} most confused of {len(labels)} labels")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100, bbox_inches="tight")
    return picture.getvalue()


def _legible(labels: list[str]) -> tuple[list[str], list[str]]:
    """Return the labels to draw and their fonts. A character in no installed font is escaped."""
    labels = [text if len(text) <= MAX_LENGTH else f"{text[:18]}…{text[-13:]}" for text in labels]
    characters = set("".join(labels))
    missing = {character for character in characters if character.isprintable()}
    unprintable = characters - missing
    fonts = []
    upright = [font for font in font_manager.fontManager.ttflist if font.style == "normal"]
    for font in sorted(upright, key=lambda font: (font.name != "DejaVu Sans", font.name)):
        if font.weight != 400 or font.name.startswith(("Last Resort", "cm", "STIX")):
            continue  # Matplotlib's own fonts for placeholders and for formulas.
        face = font_manager.get_font(font.fname)
        if found := {character for character in missing if face.get_char_index(ord(character))}:
            fonts.append(font.name)
            missing -= found
        if not missing:
            break
    escapes = {ord(c): c.encode("unicode_escape").decode() for c in missing | unprintable}
    return [text.translate(escapes) for text in labels], fonts or ["DejaVu Sans"]
