"""Draw the README's figure: regret on nine channels against feedback bits.

python benchmarks/figures.py docs/figures
"""

import sys
from pathlib import Path

from experiments import REPORT_SEEDS, RIVALS
from families import build_families
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from ftql.reports.style import BLUE, COLORS, MARKERS, create_figure, save_figure, use_style

_RATES = (0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1)  # in bits per transmission
_RIVAL_LABELS = {
    "thompson": "Thompson",
    "kl-ucb": "kl-UCB",
    "tsallis-inf": "Tsallis-INF",
    "exp3": "Exp3",
}


def draw_regret_against_bits() -> Figure:
    (experiment,) = build_families()["nine-channels"]

    def compute_total_regret(settings: dict[str, object]) -> float:
        return experiment.estimate(settings, REPORT_SEEDS)[-1].mean

    figure = create_figure(6.4, 3.2)
    axes = figure.add_subplot()
    regrets = [compute_total_regret({"bits": rate}) for rate in _RATES]
    axes.plot(_RATES, regrets, color=BLUE, marker=MARKERS[0], label="ftql")
    for rival, color, marker in zip(RIVALS, COLORS[1:], MARKERS[1:], strict=False):
        regret = compute_total_regret(rival.get_settings(rival.grid[0]))
        label = f"Textbook {_RIVAL_LABELS[rival.learner]}"
        axes.plot(1, regret, color=color, marker=marker, markersize=5, linestyle="", label=label)
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="Feedback bits per transmission (an acknowledgement is 1)",
        ylabel="Total regret (lower is better)",
        title="3, 6 and 9 devices on nine channels, over 10,000 rounds",
    )
    axes.set_xticks([0.01, 0.03, 0.1, 0.3, 1])
    axes.set_yticks([1000, 3000, 10_000, 30_000])
    for axis, label_format in ((axes.xaxis, "{x:g}"), (axes.yaxis, "{x:,.0f}")):
        axis.set_major_formatter(StrMethodFormatter(label_format))
        axis.set_minor_formatter(NullFormatter())
    figure.legend(loc="outside right center")
    return figure


if __name__ == "__main__":
    with use_style():
        save_figure(draw_regret_against_bits(), Path(sys.argv[1]), "regret-against-bits", ["svg"])
