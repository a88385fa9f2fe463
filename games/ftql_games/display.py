"""The HTML form of a game, for notebooks."""

from collections.abc import Sequence
from html import escape

from ftql_compiler.state import FloatArray

MAX_DISPLAYED_COUNT = 12  # of players, and of one player's actions


def format_game_html(
    title: str,
    player_names: Sequence[str],
    action_names: Sequence[Sequence[str]],
    table: FloatArray | None,
) -> str:
    """Format a small two-player table as its payoff matrix, and any other game as its actions.

    Args:
        title: The caption.
        player_names: A name per player.
        action_names: Names indexed [player][action].
        table: Payoffs of shape (player_count, *actions), or None if the game has no table.
    """
    if table is not None and len(table) == 2 and max(table.shape) <= MAX_DISPLAYED_COUNT:
        header = [" \\ ".join(player_names), *action_names[1]]
        rows = [
            [name, *(f"{first:g}, {second:g}" for first, second in table[:, action].T)]
            for action, name in enumerate(action_names[0])
        ]
    else:
        header = ["Player", "Actions"]
        rows = [
            [name, _format_names(names)]
            for name, names in zip(player_names[:MAX_DISPLAYED_COUNT], action_names, strict=False)
        ]
        if len(player_names) > MAX_DISPLAYED_COUNT:
            rows.append(["…", f"{len(player_names):,} players in total"])
    body = "".join(
        f"<tr>{_format_cells('th', row[:1])}{_format_cells('td', row[1:])}</tr>" for row in rows
    )
    return (
        f"<table><caption>{escape(title)}</caption>"
        f"<thead><tr>{_format_cells('th', header)}</tr></thead><tbody>{body}</tbody></table>"
    )


def _format_names(names: Sequence[str]) -> str:
    text = ", ".join(map(str, names[:MAX_DISPLAYED_COUNT]))
    return text if len(names) <= MAX_DISPLAYED_COUNT else f"{text}, … ({len(names):,} in total)"


def _format_cells(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for text in texts)
