"""Plots, as SVG to put inside a page. Lines differ in dash and marker as well as in colour."""

import io
import re
from collections.abc import Sequence
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

_BLUE, _ORANGE, _GREY, _FAINT = "#1c64a8", "#b85a10", "#556173", "#e6e9ee"
_TICKS = (
    *(step / 10**power for power in (5, 4, 3, 2) for step in (1, 2, 5)),
    *(0.1, 0.2, 0.3, 0.5, 0.75, 1),
)
# A group with fewer forecasts than this says little, and must not set the scale.
FEWEST_IN_BIN = 30


def svg(figure: Figure, name: str = "gridjob") -> Markup:
    """Plots on one page that can be hidden separately need different names, for their ids."""
    text = io.StringIO()
    # A fixed salt and no date, so that the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    drawing = text.getvalue()[text.getvalue().index("<svg") :]
    # Every plot numbers its groups from 1, and a page may hold an id only once.
    return Markup(re.sub(r'<g id="[\w.]+_\d+"', "<g", drawing))


def _axes(xlabel: str, ylabel: str, height: float = 3.9) -> tuple[Figure, Axes]:
    figure = Figure((5.6, height))
    axes = figure.add_axes((0.125, 0.135, 0.84, 0.84), xlabel=xlabel, ylabel=ylabel)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_GREY)
    axes.tick_params(length=0, pad=5, labelcolor=_GREY)
    axes.grid(color=_FAINT)
    axes.set_axisbelow(True)
    return figure, axes


def _mark_percents(axes: Axes, ticks: Sequence[float], top: float) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks)
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.set(xlim=(0, top), ylim=(0, top))


def rare_event_ticks(top: float) -> list[float]:
    """Round shares up to `top`, far enough apart to read on a square-root axis."""
    ticks = [0.0]
    for tick in _TICKS:
        if tick <= top and tick**0.5 - ticks[-1] ** 0.5 >= 0.095 * top**0.5:
            ticks.append(tick)
    return ticks


def reliability_diagram(bins: Sequence[Any], name: str) -> Markup:
    """On square-root axes, which spread rare events out and still have a place for zero."""
    figure, axes = _axes("Chance that was forecast", "Share that then had a fault")
    roots = (lambda share: abs(share) ** 0.5, lambda root: root**2)
    axes.set_xscale("function", functions=roots)
    axes.set_yscale("function", functions=roots)
    top = min(1.0, 1.3 * max(max(b.mean_probability, b.observed_rate) for b in bins))
    axes.plot([0, top], [0, top], "--", color=_GREY, linewidth=1, label="Exactly as forecast")
    said, seen = [b.mean_probability for b in bins], [b.observed_rate for b in bins]
    low, high = [b.observed_rate_low for b in bins], [b.observed_rate_high for b in bins]
    axes.vlines(said, low, high, color=_BLUE, linewidth=1.4)
    axes.plot(said, seen, "o", color=_BLUE, clip_on=False, label="What happened, with 95% range")
    _mark_percents(axes, rare_event_ticks(top), top)
    axes.legend(loc="upper left", frameon=False)
    return svg(figure, name)


def capture_diagram(points: Sequence[Any], name: str) -> Markup:
    figure, axes = _axes(
        "Share of feeders, from the top of the ranking", "Share of faulted feeders among them"
    )
    lines = (
        ("published", "This forecast", "o-", _BLUE, _BLUE, 3),
        ("history", "Worst-feeder list", "s-.", _ORANGE, "white", 2),
    )
    for model, label, style, colour, face, layer in lines:
        if own := [point for point in points if point.model == model]:
            axes.plot(
                [0, *(point.top_share for point in own), 1],
                [0, *(point.fault_share for point in own), 1],
                style,
                color=colour,
                markerfacecolor=face,
                markersize=5,
                markevery=slice(1, -1),
                zorder=layer,
                label=label,
            )
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1, label="Picking at random")
    _mark_percents(axes, (0, 0.1, 0.2, 0.4, 0.6, 0.8, 1), 1)
    axes.legend(loc="lower right", frameon=False)
    return svg(figure, name)


def outlook_chart(days: Sequence[Any]) -> Markup:
    """One area's rows of daily_outlook."""
    figure, axes = _axes("", "Faults in the whole grid", height=3.0)
    axes.grid(visible=False, axis="x")
    places = range(len(days))
    kinds = (False, "Expected", "#a9c8e6", None), (True, "Bad day", "#f0bf94", "//")
    for is_bad, label, colour, hatch in kinds:
        own = {n: day.expected_faults for n, day in enumerate(days) if day.is_bad_day == is_bad}
        if own:
            bars = list(own), list(own.values())
            axes.bar(*bars, 0.6, color=colour, hatch=hatch, edgecolor="white", label=label)
    low, high = [day.faults_low for day in days], [day.faults_high for day in days]
    axes.vlines(places, low, high, color=_BLUE, linewidth=1.8, label="Likely range")
    axes.plot(places, [day.usual_faults for day in days], "--", color=_GREY, label="Usual")
    axes.set_xticks(places, [f"{row.day:%a}\n{row.day.day} {row.day:%b}" for row in days])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_ylim(0, 1.2 * max(1, *high, *(day.expected_faults for day in days)))
    axes.legend(loc="upper center", ncols=4, frameon=False, borderpad=0, columnspacing=1)
    return svg(figure, "outlook")


def budget_curve(points: Sequence[Any], benefit: str) -> Markup:
    figure, axes = _axes("Budget in all", "", height=3.2)
    budgets, benefits = [0, *(p.budget for p in points)], [0, *(p.benefit for p in points)]
    axes.plot(budgets, benefits, "o-", color=_BLUE, label=benefit.replace("$", r"\$"))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(EngFormatter(sep=""))
    axes.set(xlim=(0, None), ylim=(0, None))
    axes.legend(loc="lower right", frameon=False)
    return svg(figure, "plan")
