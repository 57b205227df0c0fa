"""Plots, as SVG to put inside a page."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter


def svg(figure: Figure) -> Markup:
    text = io.StringIO()
    # A fixed salt and no date, so that the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "gridjob", "svg.fonttype": "none"}):
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])


def reliability_diagram(bins: Sequence[Any]) -> Markup:
    """On square-root axes, which spread rare events out and still have a place for zero."""
    figure = Figure((4.5, 4.2), layout="constrained")
    axes = figure.add_subplot(xlabel="Forecast", ylabel="Share that had a fault")
    said, seen = [b.mean_probability for b in bins], [b.observed_rate for b in bins]
    top = min(1.0, 1.2 * max(*said, *seen))
    axes.plot([0, top], [0, top], "--", color="grey", label="Perfect")
    axes.vlines(said, [b.observed_rate_low for b in bins], [b.observed_rate_high for b in bins])
    axes.plot(said, seen, "o", label="Published, with 95% range")
    roots = (lambda share: abs(share) ** 0.5, lambda root: root**2)
    axes.set_xscale("function", functions=roots)
    axes.set_yscale("function", functions=roots)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([0, 0.01, 0.05, 0.1, 0.2, 0.5, 1])
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{share:.0%}"))
    axes.set(xlim=(0, top), ylim=(0, top))
    axes.legend(frameon=False)
    return svg(figure)
