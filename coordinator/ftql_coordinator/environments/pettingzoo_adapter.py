"""Plays any object with PettingZoo's parallel API as a user's environment."""

from typing import Any, Protocol

import numpy as np

from ftql_games.errors import GameError

_SEED_LIMIT = 2**31


class ParallelEnv(Protocol):
    """A PettingZoo environment, for type checkers."""

    possible_agents: Any


def is_pettingzoo_environment(value: object) -> bool:
    """Test whether `value` is an instance with the attributes of a PettingZoo environment."""
    has_spaces = callable(getattr(value, "action_space", None))
    return has_spaces and not isinstance(value, type)


class PettingZooAdapter:
    """One round is one parallel step. Observations are ignored, and episodes restart as they end.

    Attributes:
        actions: Each agent's action count, in the order of `possible_agents`.
    """

    def __init__(self, environment: Any) -> None:
        if hasattr(environment, "agent_iter"):
            raise GameError("this PettingZoo environment is turn-based: use its parallel_env")
        if not hasattr(environment, "possible_agents"):
            raise GameError("a PettingZoo environment needs a fixed list of possible_agents")
        self.name = getattr(environment, "metadata", {}).get("name")
        self._environment = environment
        self._agents = list(environment.possible_agents)
        spaces = [environment.action_space(agent) for agent in self._agents]
        for agent, space in zip(self._agents, spaces, strict=True):
            shape = getattr(space, "shape", None)  # MultiBinary also has an n
            if shape or not hasattr(space, "n"):
                raise GameError(f"the action space of {agent} must be Discrete, not {space!r:.80}")
        self.player_names = [str(agent) for agent in self._agents]
        self.actions = tuple(int(space.n) for space in spaces)
        self.bounds = getattr(environment, "bounds", None)
        self.replayable = getattr(environment, "replayable", False)
        self._first_actions = [int(getattr(space, "start", 0)) for space in spaces]
        self._last_actions = dict(zip(self._agents, self._first_actions, strict=True))
        self._live_agents: list[Any] = []

    def reset(self, rng: np.random.Generator) -> None:
        """Keep `rng`, which seeds each episode. The next step starts the first one."""
        self._rng = rng
        self._live_agents = []

    def step(self, round_index: int, actions: tuple[int, ...]) -> list[float]:
        """Return each agent's reward, or 0 for one whose episode has ended."""
        environment = self._environment
        if not self._live_agents:
            environment.reset(seed=int(self._rng.integers(_SEED_LIMIT)))
            self._live_agents = list(environment.agents)
        for agent, first_action, action in zip(
            self._agents, self._first_actions, actions, strict=True
        ):
            if action >= 0:  # the API has no inactive agents, so their last action stands
                self._last_actions[agent] = first_action + action
        live_actions = {agent: self._last_actions[agent] for agent in self._live_agents}
        _, rewards, terminations, truncations, _ = environment.step(live_actions)
        self._live_agents = [
            agent
            for agent in environment.agents
            if not (terminations.get(agent) or truncations.get(agent))
        ]
        return [rewards.get(agent, 0.0) for agent in self._agents]

    def close(self) -> None:
        """Release the environment's resources."""
        if hasattr(self._environment, "close"):
            self._environment.close()
