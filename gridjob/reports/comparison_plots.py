"""The paper's two figures."""

from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gridjob.comparison.results import Comparison
from gridjob.comparison.tables import CALIBRATION_NAMES
from gridjob.reports.plots import svg

_BLUE, _ORANGE = "#1f5fa8", "#c2571a"


def dimension_curve(comparison: Comparison) -> Markup:
    figure = Figure((7.5, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Embedding dimension", ylabel="On the test states")
    for metric, colour, marker in (("accuracy", _BLUE, "o"), ("informedness", _ORANGE, "s")):
        rows = comparison.section("dimension", metric=metric)
        axes.plot(
            *rows["n_dimensions", "mean"], marker=marker, ms=4, c=colour, label=metric.title()
        )
        axes.fill_between(*rows["n_dimensions", "lowest", "highest"], fc=colour, alpha=0.15)
    axes.set_ylim(min(0, axes.get_ylim()[0]), 1.02)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="best")
    return svg(figure)


def reliability_diagrams(comparison: Comparison, model: str) -> Markup:
    """Before calibration, then after each kind. A dot's area grows with the states in its bin."""
    figure = Figure((11, 3.05))
    figure.subplots_adjust(0.06, 0.16, 0.99, 0.9, wspace=0.1)
    panels = figure.subplots(1, len(CALIBRATION_NAMES), sharey=True)
    panels[0].set_ylabel("Share that were faults")
    for axes, (calibration, title) in zip(panels, CALIBRATION_NAMES.items(), strict=True):
        said, seen, counts = (
            comparison.section("reliability", model=model, calibration=calibration, metric=metric)[
                "mean"
            ].to_numpy()
            for metric in ("mean_probability", "observed_rate", "n_states")
        )
        colour = _ORANGE if calibration == "none" else _BLUE
        axes.plot([0, 1], [0, 1], "--", c="grey", lw=1)
        axes.plot(said, seen, c=colour, lw=1, alpha=0.35)
        axes.scatter(said, seen, 8 + 300 * counts / counts.sum(), colour, clip_on=False, zorder=3)
        axes.set(title=title, xlabel="Probability given", xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
        axes.spines[["top", "right"]].set_visible(False)
    return svg(figure)
