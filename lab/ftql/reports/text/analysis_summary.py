"""A game's equilibrium analysis as text."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ftql.reports.text.flags import format_flags
from ftql.reports.text.formatting import format_count, format_optional, format_truncated_list
from ftql.reports.text.table import Summary, Table
from ftql_games.analysis.results import Analysis, Dominance, JointPlay, PureEquilibrium
from ftql_games.game import Game
from ftql_games.table import TableGame

_MAX_LISTED_ITEMS = 12
_MAX_MATRIX_COLUMNS = 5


def build_analysis_summary(game: Game, analysis: Analysis) -> Summary:
    """Build the terminal summary of `analysis`, with the names of `game`."""
    summary: Summary = [_format_heading(game, analysis)]
    if isinstance(game, TableGame) and _has_small_matrix(game):
        summary.append(_build_payoff_matrix(game))
    if analysis.pure_equilibria:
        summary.append(_build_pure_equilibrium_table(game, analysis))
    return [
        *summary,
        format_flags(analysis.outlook),
        Table(list(_iter_solution_rows(game, analysis))),
    ]


def _format_heading(game: Game, analysis: Analysis) -> str:
    if game.player_count <= _MAX_LISTED_ITEMS:
        action_counts = "×".join(map(str, game.actions))
    else:
        action_counts = f"up to {max(game.actions)}"
    heading = (
        f"{analysis.title}: {format_count(game.player_count, 'player')}, {action_counts} actions,"
        f" payoff range {analysis.payoff_range:.4g}"
    )
    return f"{heading}, including the noise" if analysis.noise_bound else heading


def _has_small_matrix(game: Game) -> bool:
    return (
        game.player_count == 2
        and game.actions[0] <= _MAX_LISTED_ITEMS
        and game.actions[1] <= _MAX_MATRIX_COLUMNS
    )


def _build_payoff_matrix(game: TableGame) -> Table:
    """Tabulate a two-player game, so that the user can check how its file was parsed."""
    row_names, column_names = game.action_names
    rows = [
        [name, *map(_format_payoffs, payoff_pairs)]
        for name, payoff_pairs in zip(row_names, np.moveaxis(game.table, 0, 2), strict=True)
    ]
    return Table(rows, [" \\ ".join(game.player_names), *column_names])


def _format_payoffs(payoffs: Iterable[float]) -> str:
    return ", ".join(f"{payoff:z.7g}" for payoff in payoffs)


def _build_pure_equilibrium_table(game: Game, analysis: Analysis) -> Table:
    equilibria = analysis.pure_equilibria[:_MAX_LISTED_ITEMS]
    note = ""
    if len(equilibria) != analysis.pure_count:
        total = f"{analysis.pure_count:,}" if analysis.pure_count else "very many"
        note = f"These have the widest gaps of {total}; --json lists more."
    return Table(
        [_format_pure_equilibrium(game, equilibrium) for equilibrium in equilibria],
        ["Pure equilibrium", "Strict", "d*", "d*/3", "Guaranteed bits"],
        note,
    )


def _format_pure_equilibrium(game: Game, equilibrium: PureEquilibrium) -> list[str]:
    if equilibrium.loads:
        description = f"loads {_format_list(equilibrium.loads)}"
    else:
        description = _format_profile(game, equilibrium.profile)
    is_strict = equilibrium.strict
    return [
        description,
        "yes" if is_strict else "no",
        format_optional(equilibrium.gap if is_strict else None, ".4g"),
        format_optional(equilibrium.threshold if is_strict else None, ".4g"),
        format_optional(equilibrium.bits_guaranteed, "d"),
    ]


def _iter_solution_rows(game: Game, analysis: Analysis) -> Iterator[tuple[str, str]]:
    """Yield a labelled row for each solution concept other than pure equilibria."""
    is_traced = analysis.mixed_nash_conv is not None
    mixed_equilibria = [
        strategies
        for strategies in analysis.mixed_equilibria
        if is_traced or min(map(max, strategies)) < 1
    ]
    for strategies in mixed_equilibria[:_MAX_LISTED_ITEMS]:
        yield "Mixed equilibrium", _format_strategies(game, strategies)
    if is_traced:
        nash_conv = f"NashConv {analysis.mixed_nash_conv:.2g}"
        yield "", f"one of possibly several, found by logit tracing; {nash_conv}"
    if len(mixed_equilibria) > _MAX_LISTED_ITEMS:
        yield "", f"and {len(mixed_equilibria) - _MAX_LISTED_ITEMS:,} more; --json lists them"
    if analysis.mixed_continuum:
        yield "Continuum", "some equilibria are connected by segments of equilibria"

    first_player = game.player_names[0]
    if solution := analysis.zero_sum:
        optimal_strategies = _format_strategies(game, solution.strategies)
        yield "Zero-sum value", f"{solution.value:.6g} to {first_player}, at {optimal_strategies}"
    elif table := analysis.zero_sum_equivalent:
        matrix = "; ".join(", ".join(f"{payoff:.4g}" for payoff in row) for row in table)
        yield "Zero-sum equivalent", f"{matrix} to {first_player}: the same best responses"

    if analysis.correlated:
        yield "Best correlated", _format_joint_play(game, analysis.correlated)
    if analysis.coarse_correlated:
        yield "Best coarse correlated", _format_joint_play(game, analysis.coarse_correlated)
    if analysis.dominance:
        yield "Strict dominance", _format_dominance(game, analysis.dominance)
    for skipped in analysis.skipped:
        if not (is_traced and skipped.part == "mixed_equilibria"):
            yield "Skipped", f"{skipped.part.replace('_', ' ')}: {format_flags(skipped.reason)}"


def _format_dominance(game: Game, dominance: Dominance) -> str:
    if dominance.solvable:
        profile = [actions[0] for actions in dominance.surviving]
        return f"solves the game: {_format_profile(game, profile)}"
    removed_actions = [
        f"{game.player_names[step.player]}'s {game.action_names[step.player][step.action]}"
        for step in dominance.eliminated
    ]
    text = f"removes {len(removed_actions):,} of {sum(game.actions):,} actions"
    return f"{text}: {_format_list(removed_actions)}" if removed_actions else text


def _format_list(items: Sequence[object]) -> str:
    return format_truncated_list(items, _MAX_LISTED_ITEMS)


def _format_profile(game: Game, profile: Sequence[int]) -> str:
    labels = [names[action] for names, action in zip(game.action_names, profile, strict=True)]
    return f"({_format_list(labels)})"


def _format_strategies(game: Game, strategies: list[list[float]]) -> str:
    descriptions = []
    for names, strategy in zip(game.action_names, strategies, strict=True):
        support = [
            f"{name} {probability:.4g}"
            for name, probability in zip(names, strategy, strict=True)
            if probability
        ]
        descriptions.append(_format_list(support))
    return " against ".join(descriptions)


def _format_joint_play(game: Game, joint_play: JointPlay) -> str:
    support = [
        f"{_format_profile(game, profile)} {probability:.4g}"
        for profile, probability in zip(joint_play.support, joint_play.probabilities, strict=True)
    ]
    return f"total payoff {joint_play.welfare:.6g}: {_format_list(support)}"
