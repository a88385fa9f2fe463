"""Each player's PlayerConfig, from the coordinator's settings and its agent's overrides."""

import math
from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np
from msgspec import UNSET, UnsetType

from ftql.config.init_patterns import build_init_patterns
from ftql.config.learners import (
    LearnerSet,
    group_learner_params,
    normalize_learner_name,
)
from ftql.config.noise import check_noise_support
from ftql.config.priors import Prior, compute_independent_prior, compute_joint_prior
from ftql.config.quantizers import build_quantizer_config, check_payoff_range, is_lossless
from ftql.config.settings import LEARNER_SHORTCUTS, SETTINGS, Settings, get_player_value
from ftql.config.timing import (
    TimingResolver,
    check_window_settings,
    compute_window_sizes,
    omit_default_timing,
)
from ftql_agent.learners.base import ResolvedLearner
from ftql_coordinator.environments.base import EnvironmentConfig
from ftql_coordinator.environments.noise import BERNOULLI_RANGE
from ftql_games.kernel import Query
from ftql_protocol.config import (
    GridInit,
    LearnerConfig,
    LinkConfig,
    PlayerConfig,
    QuantizerConfig,
    RandomInit,
    TimingConfig,
)
from ftql_protocol.errors import InputError
from ftql_protocol.features import ALL_FEATURES, CHANGE_DETECTION_PARAMETER, Feature
from ftql_protocol.messages import AgentOverrides
from ftql_protocol.quantizers.registry import (
    LOSSLESS_QUANTIZER,
    NEAREST_QUANTIZER,
    PREDICTIVE_QUANTIZER,
)

MAX_TRACKED_REPLICAS = 128  # replicas whose strategies are recorded over time
_SNAPSHOT_VALUE_BUDGET = 1_500_000  # probabilities in all snapshots together
_MIN_SNAPSHOTS_PER_SCALE = 4  # there are two scales: linear and logarithmic
_MAX_SNAPSHOTS_PER_SCALE = 50
_INIT_SUM_TOLERANCE = 0.011  # accepts 0.33,0.33,0.33


class PlayerConfigResolver:
    """Applies, in increasing precedence: defaults, the preset, settings and agent overrides."""

    def __init__(
        self, settings: Settings, environment_config: EnvironmentConfig, learners: LearnerSet
    ) -> None:
        self._settings = settings
        self._environment_config = environment_config
        self._learners = learners
        self._action_counts = environment_config.action_counts
        self._params_by_player = group_learner_params(settings.learner_params)
        self._timings = TimingResolver(settings, len(self._action_counts))
        self._reward_ranges = _compute_reward_ranges(environment_config)
        self._init_patterns = build_init_patterns(settings, environment_config.game.actions)
        self._snapshot_rounds, self._tracked_replica_count = _plan_snapshots(
            settings, sum(self._action_counts)
        )

    def resolve(
        self, player: int, overrides: AgentOverrides, features: Set[str] = ALL_FEATURES
    ) -> PlayerConfig:
        """Build a player's config, or raise InputError for one that its agent would reject.

        The default learner rule and quantizer are the best that need only `features`.
        """
        settings = self._settings
        name = normalize_learner_name(overrides.learner or self._get_learner_name(player))
        timing = self._timings.resolve(player, overrides.bits)
        if timing.bits_per_round:  # no older rule can replace the default one
            features = ALL_FEATURES
        learner = self._resolve_learner(player, name, overrides, features)
        self._check_feedback(learner)
        if timing.bits_per_round:
            quantizer_config, batch_size = self._resolve_windows(
                player, overrides, name, learner, timing
            )
        else:
            quantizer_config = self._resolve_quantizer(player, overrides, learner)
            batch_size = settings.batch
        descriptor = self._learners.get(name)
        prior = self._compute_prior(player, learner) if descriptor.accepts_prior else Prior()
        learner_config = LearnerConfig(
            name=name,
            params=learner.params,
            init=self._normalize_initial_strategy(player),
            init_pattern=self._get_init_pattern(player),
            prior_scores=prior.scores,
            prior_weight=prior.weight,
        )
        try:
            config = PlayerConfig(
                player=player,
                action_count=self._action_counts[player],
                round_count=settings.rounds,
                replica_count=settings.replicas,
                batch_size=batch_size,
                seed=settings.seed,
                feedback=learner.feedback,
                belief_discount=learner.belief_discount,
                quantizer=quantizer_config,
                link=self._build_link_config(player, overrides),
                learner=learner_config,
                snapshot_rounds=self._snapshot_rounds,
                tracked_replica_count=self._tracked_replica_count,
                timing=omit_default_timing(timing),
            )
        except ValueError as error:
            raise InputError(str(error)) from None
        descriptor.validate(config)
        return config

    def _get_value[Value](self, player: int, values: Sequence[Value] | None) -> Value | None:
        return get_player_value(values, player, len(self._action_counts))

    def _build_link_config(self, player: int, overrides: AgentOverrides) -> LinkConfig:
        settings = self._settings
        loss = self._get_value(player, settings.loss) or 0.0
        return LinkConfig(
            loss=loss,
            burst=settings.burst if loss else None,
            flip=settings.flip,
            has_real_losses=overrides.acknowledge or UNSET,
        )

    def _get_learner_name(self, player: int) -> str:
        return str(self._get_value(player, self._settings.learner))

    def _resolve_learner(
        self, player: int, name: str, overrides: AgentOverrides, features: Set[str]
    ) -> ResolvedLearner:
        settings = self._settings
        preset = overrides.preset or settings.preset
        params = dict(self._learners.get(name).presets.get(preset, {})) if preset else {}
        for key in LEARNER_SHORTCUTS:
            value = getattr(settings, key)
            if SETTINGS[key].metadata.is_per_player:
                value = self._get_value(player, value)
            if value is not None:
                params[key] = value
        params |= self._params_by_player.get(None, {}) | self._params_by_player.get(player, {})
        accepted_params = {
            key: value
            for key, value in params.items()
            if self._learners.accepts_parameter(name, key)
        }
        feedback = overrides.feedback
        if feedback is None and name == self._get_learner_name(player):
            feedback = self._get_value(player, settings.feedback)
        params = accepted_params | overrides.params
        learner = self._learners.resolve(name, params, feedback)
        is_default_rule = CHANGE_DETECTION_PARAMETER in learner.params.keys() - params.keys()
        if is_default_rule and Feature.CHANGE_DETECTION not in features:
            params[CHANGE_DETECTION_PARAMETER] = False
            learner = self._learners.resolve(name, params, feedback)
        if learner.default_quantizer in ALL_FEATURES - features:
            learner = replace(learner, default_quantizer=None)
        return learner

    def _check_feedback(self, learner: ResolvedLearner) -> None:
        config = self._environment_config
        if config.matching == "single" and learner.feedback == "bandit":
            raise InputError(
                "with `matching=single` most agents play no match, and so have no payoff of"
                " their own: use `feedback=vector`",
                parameter="matching",
            )
        is_aggregate = config.matching == "aggregate"
        if learner.belief_discount is not None and config.population > 1 and not is_aggregate:
            raise InputError(
                "independent beliefs count every agent's play: use `matching=aggregate`",
                parameter="matching",
            )
        if (learner.feedback == "mixed" or is_aggregate) and not config.game.exact_expectation:
            config.game.get_kernel(Query.EXPECTED)  # raises GameError with the game's own reason

    def _resolve_quantizer(
        self, player: int, overrides: AgentOverrides, learner: ResolvedLearner
    ) -> QuantizerConfig:
        settings = self._settings
        name = self._get_value(player, settings.quantizer)
        bits = self._get_value(player, settings.bits)
        if is_lossless(name) and (overrides.bits or overrides.quantizer):
            name = bits = None
        name = overrides.quantizer or name
        bits = overrides.bits or bits
        use_paper_preset = "paper" in (overrides.preset, settings.preset)
        is_specified = name or bits or use_paper_preset or settings.step or settings.levels
        low, high = self._get_value(player, settings.range) or self._reward_ranges[player]
        is_binary = self._environment_config.get_noise(player).kind == "bernoulli"
        if is_binary and (low, high) == BERNOULLI_RANGE:  # the end levels are the two rewards
            name = name or NEAREST_QUANTIZER
        elif learner.requires_exact_payoffs and not is_specified:
            name = LOSSLESS_QUANTIZER
        elif not (use_paper_preset or settings.step or settings.levels):
            name = name or learner.default_quantizer
        return build_quantizer_config(
            settings, (low, high), name=name, bits=bits, use_paper_preset=use_paper_preset
        )

    def _resolve_windows(
        self,
        player: int,
        overrides: AgentOverrides,
        learner_name: str,
        learner: ResolvedLearner,
        timing: TimingConfig,
    ) -> tuple[QuantizerConfig, int]:
        """Return the quantizer and the `batch_size` of a player whose feedback is in windows."""
        settings = self._settings
        quantizer_name = overrides.quantizer or self._get_value(player, settings.quantizer)
        descriptor = self._learners.get(learner_name)
        check_window_settings(settings, timing, quantizer_name, descriptor, learner)
        code_bits, batch_size = compute_window_sizes(
            timing, self._action_counts[player], settings.rounds
        )
        low, high = self._get_value(player, settings.range) or self._reward_ranges[player]
        quantizer_config = build_quantizer_config(
            settings, (low, high), name=PREDICTIVE_QUANTIZER, bits=code_bits, use_paper_preset=False
        )
        return quantizer_config, batch_size

    def _get_init_pattern(self, player: int) -> RandomInit | GridInit | UnsetType:
        return self._get_value(player, self._init_patterns) or UNSET

    def _normalize_initial_strategy(self, player: int) -> tuple[float, ...]:
        if isinstance(self._settings.init, str):
            return ()
        row = self._get_value(player, self._settings.init) or ()
        total = math.fsum(row)
        action_count = self._action_counts[player]
        if row and (len(row) != action_count or abs(total - 1) > _INIT_SUM_TOLERANCE):
            raise InputError(
                f"`init` requires {action_count} probabilities that sum to 1 for player {player},"
                f" not {len(row)} that sum to {total:g}",
                parameter="init",
            )
        return tuple(probability / total for probability in row)

    def _compute_prior(self, player: int, learner: ResolvedLearner) -> Prior:
        weights = self._get_value(player, self._settings.prior)
        if not weights:
            return Prior()
        game = self._environment_config.game
        role = player // self._settings.population
        if learner.belief_discount is None:
            return compute_joint_prior(game, role, weights)
        return compute_independent_prior(game, role, weights)


def _compute_reward_ranges(config: EnvironmentConfig) -> list[tuple[float, float]]:
    """Return [player]: the range that covers its payoffs and their noise."""
    bounds = config.timeline.get_bounds().repeat(config.population, axis=0)
    reward_ranges = []
    for player, (low, high) in enumerate(bounds.tolist()):
        noise = config.get_noise(player)
        check_noise_support(noise, player, low, high)
        reward_ranges.append(noise.compute_reward_range(low, high))
        check_payoff_range(player // config.population, *reward_ranges[player])
    return reward_ranges


def _plan_snapshots(settings: Settings, total_action_count: int) -> tuple[tuple[int, ...], int]:
    """Return the snapshot rounds, and the number of replicas that are tracked."""
    replica_budget = _SNAPSHOT_VALUE_BUDGET // (_MAX_SNAPSHOTS_PER_SCALE * total_action_count)
    tracked_count = min(settings.replicas, MAX_TRACKED_REPLICAS, max(1, replica_budget))
    scale_budget = _SNAPSHOT_VALUE_BUDGET // (2 * tracked_count * total_action_count)
    per_scale = min(_MAX_SNAPSHOTS_PER_SCALE, max(_MIN_SNAPSHOTS_PER_SCALE, scale_budget))
    linear_rounds = np.linspace(0, settings.rounds, per_scale + 1)
    logarithmic_rounds = np.geomspace(1, settings.rounds, per_scale)
    rounds = np.concatenate([linear_rounds, logarithmic_rounds]).round()
    frame_ends = np.minimum(np.ceil(rounds / settings.batch) * settings.batch, settings.rounds)
    return tuple(sorted(set(map(int, frame_ends)))), tracked_count
