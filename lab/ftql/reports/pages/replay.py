"""The data of a run's replay, which static/replay.js animates."""

from dataclasses import dataclass

import numpy as np

from ftql.evaluation.result import RunData
from ftql.reports.charts.roles import RoleHistory, is_two_by_two
from ftql.reports.charts.simplex import SIMPLEX_VERTICES
from ftql.reports.player_panel import (
    ActionShares,
    PlayerList,
    build_player_list,
    select_action_shares,
)

_MAX_PATH_COUNT = 2
_COORDINATE_DECIMALS = 4
_SQUARE_VERTICES = [[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]
_SQUARE_PROFILES = ((1, 1), (0, 1), (0, 0), (1, 0))  # the actions at each of those vertices


@dataclass(frozen=True, kw_only=True)
class ReplayPath:
    """A curve inside a polygon with labelled vertices. `points[i]` is reached at `rounds[i]`."""

    title: str
    vertices: list[list[float]]
    labels: list[str]
    rounds: list[int]
    points: list[list[float]]


@dataclass(frozen=True, kw_only=True)
class Replay:
    """Replica 0 over time. `frames[i]` holds the players' strategies after `rounds[i]` rounds."""

    player_list: PlayerList
    rounds: list[int]
    frames: list[list[ActionShares]]
    paths: list[ReplayPath]


def build_replay(run: RunData, roles: list[RoleHistory]) -> Replay:
    """Build the replay from the run's snapshots."""
    rounds = run.history.rounds.tolist()
    frames = [
        select_action_shares([snapshots[0, index] for snapshots in run.history.strategies])
        for index in range(len(rounds))
    ]
    if is_two_by_two(roles):
        paths = [_build_square_path(*roles)]
    else:
        paths = _build_simplex_paths(roles[:_MAX_PATH_COUNT])
    return Replay(
        player_list=build_player_list(run.game), rounds=rounds, frames=frames, paths=paths
    )


def _build_square_path(row: RoleHistory, column: RoleHistory) -> ReplayPath:
    points = np.column_stack([role.trajectories[0, :, 0] for role in (row, column)])
    return ReplayPath(
        title="Both strategies",
        vertices=_SQUARE_VERTICES,
        labels=[
            f"{row.action_names[row_action]}, {column.action_names[column_action]}"
            for row_action, column_action in _SQUARE_PROFILES
        ],
        rounds=row.rounds.tolist(),
        points=points.round(_COORDINATE_DECIMALS).tolist(),
    )


def _build_simplex_paths(roles: list[RoleHistory]) -> list[ReplayPath]:
    return [
        ReplayPath(
            title=f"Frequencies of {role.name}",
            vertices=SIMPLEX_VERTICES.tolist(),
            labels=role.action_names,
            rounds=path.rounds.tolist(),
            points=(path.frequencies @ SIMPLEX_VERTICES).round(_COORDINATE_DECIMALS).tolist(),
        )
        for role in roles
        if (path := role.frequency_path)
    ]
