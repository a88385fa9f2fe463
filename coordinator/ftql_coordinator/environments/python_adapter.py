"""The environment that calls a user's `step`, exactly once for each round and replica."""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from ftql_compiler.program import Step, bind_callback
from ftql_compiler.state import FloatArray, Layout
from ftql_coordinator.environments.base import (
    Environment,
    EnvironmentConfig,
    EnvironmentInputs,
    PayoffBuffer,
)
from ftql_coordinator.environments.user_game import UserEnvironment, UserEnvironmentGame
from ftql_games.errors import PayoffError
from ftql_games.game import MAX_PAYOFF
from ftql_protocol.config import PlayerConfig
from ftql_protocol.quantizers.registry import get_quantizer
from ftql_protocol.random_streams import Purpose, derive_stream_keys
from ftql_protocol.user_classes import USER_ERRORS, convert_result, describe_user_error


def _close_instances(instances: dict[int, UserEnvironment]) -> None:
    """Close the instances of a run that has failed. That run's error is the one to report."""
    while instances:
        _, instance = instances.popitem()
        if hasattr(instance, "close"):
            with suppress(*USER_ERRORS):
                instance.close()


def _depends_on_range(config: PlayerConfig) -> bool:
    """Return whether a reward outside the quantizer's range would reach the player distorted."""
    return config.link.flip > 0 or not get_quantizer(config.quantizer).follows_any_range


class PythonEnvironment(Environment):
    """Has one instance per replica, from that replica's first step to the run's last round."""

    def __init__(
        self,
        config: EnvironmentConfig,
        inputs: EnvironmentInputs,
        player_configs: Sequence[PlayerConfig],
    ) -> None:
        assert isinstance(config.game, UserEnvironmentGame)
        self._game = game = config.game
        self._config = config
        self._inputs = inputs
        self._round_count = player_configs[0].round_count
        self._layout = layout = inputs.actions.layout
        self._payoffs = layout.allocate_rows(inputs.batch_size * game.player_count)
        keys = derive_stream_keys(inputs.seed, Purpose.ENVIRONMENT, 0, Layout(layout.replica_count))
        self._seeds = keys.ravel()
        self._instances: dict[int, UserEnvironment] = {}
        weakref.finalize(self, _close_instances, self._instances)  # if the run stops elsewhere
        self._low, self._high = -MAX_PAYOFF, MAX_PAYOFF
        has_assumed_range = game.has_assumed_bounds and config.has_default_range
        if has_assumed_range and any(map(_depends_on_range, player_configs)):
            self._low, self._high = game.get_bounds()[0].tolist()

    def request_realized_payoffs(self) -> PayoffBuffer:
        player_count = self._game.player_count
        return PayoffBuffer(self._payoffs, player_count, np.arange(player_count + 1))

    def build_steps(self) -> list[Step]:
        return [bind_callback(self._play_frame, self._layout)]

    def _play_frame(self, block: int, start_round: int, round_count: int) -> None:
        lane_count = self._layout.lane_count
        player_count = self._game.player_count
        replicas = range(self._layout.replica_count)[block * lane_count : (block + 1) * lane_count]
        actions = self._inputs.actions.array[block].reshape(player_count, -1, lane_count)
        payoffs = self._payoffs.array[block].reshape(-1, player_count, lane_count)
        for round_offset in range(round_count):
            profiles = actions[:, round_offset].T.astype(np.int64).tolist()
            for lane, replica in enumerate(replicas):
                payoffs[round_offset, :, lane] = self._get_rewards(
                    start_round + round_offset, replica, tuple(profiles[lane])
                )

    def _get_rewards(self, round_index: int, replica: int, actions: tuple[int, ...]) -> FloatArray:
        """Return the logged rewards of a round, or else step it."""
        log = self._config.reward_log
        rewards = log.read_rewards(round_index, replica, actions) if log else None
        if rewards is None:
            try:
                rewards = self._step_instance(round_index, replica, actions)
            except BaseException:
                _close_instances(self._instances)
                raise
            if log:
                log.write_rewards(round_index, replica, actions, rewards)
        if round_index == self._round_count - 1:
            instance = self._instances.pop(replica, None)
            if instance is not None and hasattr(instance, "close"):
                with self._convert_errors("close()"):
                    instance.close()
        return rewards

    def _step_instance(
        self, round_index: int, replica: int, actions: tuple[int, ...]
    ) -> FloatArray:
        if replica not in self._instances:
            self._instances[replica] = self._start_instance(replica)
        try:  # not `_convert_errors`, which would cost more than a simple step
            result = self._instances[replica].step(round_index, actions)
        except USER_ERRORS as error:
            raise self._build_error(f"step() in round {round_index}", error) from error
        if -1 in actions and isinstance(result, list | tuple) and len(result) == len(actions):
            # The reward of an inactive player is ignored, so it may be None.
            result = [
                0 if action < 0 else item for action, item in zip(actions, result, strict=True)
            ]
        try:
            rewards = convert_result("step", result, (len(actions),)).astype(np.float64)
        except ValueError as error:
            raise PayoffError(f"{self._game.title}, round {round_index}: {error}") from None
        for player, reward in enumerate(rewards.tolist()):
            if actions[player] < 0:
                rewards[player] = 0.0
            elif not self._low <= reward <= self._high:
                raise self._build_reward_error(round_index, player, reward)
        return rewards

    def _start_instance(self, replica: int) -> UserEnvironment:
        rng = np.random.default_rng(self._seeds[replica])
        bounds = self._game.get_bounds()
        arguments = {
            "rng": rng,
            "replicas": self._layout.replica_count,
            "actions": self._game.actions,
            "low": float(bounds.min()),
            "high": float(bounds.max()),
        }
        with self._convert_errors("the constructor"):
            instance = self._game.create_instance(replica, arguments)
        with self._convert_errors("reset()"):
            instance.reset(rng)
        return instance

    @contextmanager
    def _convert_errors(self, call: str) -> Iterator[None]:
        try:
            yield
        except USER_ERRORS as error:
            raise self._build_error(call, error) from error

    def _build_error(self, call: str, error: BaseException) -> PayoffError:
        return PayoffError(f"{self._game.title}: {call} raised {describe_user_error(error)}")

    def _build_reward_error(self, round_index: int, player: int, reward: float) -> PayoffError:
        cause = f"expected a finite number of magnitude up to {MAX_PAYOFF:g}"
        if abs(reward) <= MAX_PAYOFF:
            cause = (
                f"that is outside the default bounds, {self._low:g} to {self._high:g}: declare"
                " the class attribute bounds = (low, high), or use `game_params.bounds=LOW,HIGH`"
            )
        return PayoffError(
            f"{self._game.title}, round {round_index}: step() gave player {player} the reward"
            f" {reward:g}; {cause}"
        )
