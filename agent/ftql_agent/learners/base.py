"""Learner descriptors, through which other code learns a learner's capabilities.

This module imports neither NumPy nor any kernel.
"""

import pkgutil
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import msgspec

from ftql_protocol.config import Feedback, PlayerConfig, Rate, StrictStruct
from ftql_protocol.errors import InputError

if TYPE_CHECKING:
    from ftql_agent.policy import Policy, PolicyContext

_MIN_RATE_SCALE = 1e-100
_MAX_RATE_POWER = 10


@dataclass(frozen=True)
class ResolvedLearner:
    """A learner's settings with all defaults applied.

    Attributes:
        params: The value for `LearnerConfig.params`.
        belief_discount: The value for `PlayerConfig.belief_discount`.
        requires_exact_payoffs: The learner responds to the latest payoffs only, so quantization
            errors never cancel, and its default quantizer is the lossless one.
        default_quantizer: The quantizer that it was tuned with, if that is not the usual default.
    """

    params: dict[str, Any]
    feedback: Feedback
    belief_discount: float | None = None
    requires_exact_payoffs: bool = False
    default_quantizer: str | None = None


class LearnerParameters(StrictStruct, frozen=True, kw_only=True):
    """A built-in learner's parameters. A string in a field's `Annotated` is its help text."""

    def get_default_feedback(self) -> Feedback | None:
        """Return the default feedback, if the parameters determine it."""
        return None

    def apply_defaults(self, feedback: Feedback) -> Self:
        """Fill in the defaults that depend on `feedback`, and raise InputError for conflicts."""
        return self

    def get_belief_discount(self) -> float | None:
        """Return the discount, if mixed feedback must be computed against empirical play."""
        return None

    def requires_exact_payoffs(self) -> bool:
        """Return the value for `ResolvedLearner.requires_exact_payoffs`."""
        return False

    def get_default_quantizer(self) -> str | None:
        """Return the value for `ResolvedLearner.default_quantizer`."""
        return None

    def supports_windows(self) -> bool:
        """Return whether the policy learns from windows: see `PolicyContext.sample_counts`."""
        return False

    def validate(self, config: PlayerConfig) -> None:
        """Raise InputError if the parameters conflict with the rest of `config`."""

    def build_policy(self, context: PolicyContext) -> Policy:
        """Allocate the learner's state and bind its kernels."""
        raise NotImplementedError


@dataclass(frozen=True)
class Learner:
    """A learner's capabilities.

    An instance of this base class describes a class that only a remote agent has: its settings
    are passed through unchecked, and it cannot run in this process.

    Attributes:
        feedbacks: The feedback kinds that it supports, the default first.
        presets: For each preset that affects it, the parameter values that the preset selects.
        accepts_prior: It starts from the `prior` setting.
        is_memoryless: Its action depends on the previous round only, so a cycle never ends.
        is_compiled: All its steps are kernels, so they can be fused and packed.
    """

    name: str
    _: KW_ONLY
    feedbacks: tuple[Feedback, ...] = ("bandit", "vector", "mixed")
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)
    accepts_prior: bool = False
    is_memoryless: bool = False
    is_compiled: bool = False

    @property
    def parameter_type(self) -> type[LearnerParameters] | None:
        """The struct that declares its parameters, or None if they are untyped."""
        return None

    def accepts_parameter(self, key: str) -> bool:
        """Return whether the learner is known to have a parameter named `key`."""
        return False

    def supports_windows(self, params: Mapping[str, Any]) -> bool:
        """Return whether, with resolved `params`, it can learn from a window's mean payoffs."""
        return False

    def matches_preset(self, preset: str, params: Mapping[str, Any]) -> bool:
        """Return whether resolved `params` select the rule that `preset` selects."""
        return preset in self.presets and self.presets[preset].items() <= params.items()

    def resolve(self, params: Mapping[str, Any], feedback: Feedback | None) -> ResolvedLearner:
        """Apply defaults to `params` (values, not text) and `feedback`, or raise InputError."""
        return ResolvedLearner(dict(params), feedback or self.feedbacks[0])

    def validate(self, config: PlayerConfig) -> None:
        """Raise the InputError that `build_policy` would raise for `config`, without allocating."""

    def build_policy(self, context: PolicyContext) -> Policy:
        """Allocate the learner's state and bind its kernels."""
        raise InputError(
            "an agent never imports a learner that the coordinator names:"
            f" start the agent with `learner={self.name}`",
            parameter="learner",
        )


@dataclass(frozen=True)
class BuiltinLearner(Learner):
    """A learner of this package.

    Attributes:
        location: Its LearnerParameters subclass, as "module:Class" within this package. The
            module is imported on first use.
    """

    location: str
    _: KW_ONLY
    is_compiled: bool = True

    @cached_property
    def parameter_type(self) -> type[LearnerParameters]:
        parameter_type: type[LearnerParameters] = pkgutil.resolve_name(
            f"{__package__}.{self.location}"
        )
        return parameter_type

    def accepts_parameter(self, key: str) -> bool:
        return key in self.parameter_type.__struct_fields__

    def resolve(self, params: Mapping[str, Any], feedback: Feedback | None) -> ResolvedLearner:
        parameters = self._convert_params(params)
        feedback = feedback or parameters.get_default_feedback() or self.feedbacks[0]
        if feedback not in self.feedbacks:
            needed = "the payoff of every action" if feedback == "bandit" else "one payoff a round"
            options = " or ".join(f"`feedback={option}`" for option in self.feedbacks)
            raise InputError(
                f"{self.name} cannot use {feedback} feedback, since it learns from {needed}:"
                f" use {options}",
                parameter="feedback",
            )
        parameters = parameters.apply_defaults(feedback)
        if rate := getattr(parameters, "rate", None):
            _check_rate(rate)
        # Lists replace tuples, as they do when the params return from the wire or a file.
        values = msgspec.json.decode(msgspec.json.encode(parameters))
        return ResolvedLearner(
            params={key: value for key, value in values.items() if value is not None},
            feedback=feedback,
            belief_discount=parameters.get_belief_discount(),
            requires_exact_payoffs=parameters.requires_exact_payoffs(),
            default_quantizer=parameters.get_default_quantizer(),
        )

    def supports_windows(self, params: Mapping[str, Any]) -> bool:
        return self._convert_params(params).supports_windows()

    def validate(self, config: PlayerConfig) -> None:
        self._convert_params(config.learner.params).validate(config)

    def build_policy(self, context: PolicyContext) -> Policy:
        parameters = self._convert_params(context.config.learner.params)
        parameters.validate(context.config)
        return parameters.build_policy(context)

    def _convert_params(self, params: Mapping[str, Any]) -> LearnerParameters:
        try:
            return msgspec.convert(params, self.parameter_type)
        except msgspec.ValidationError as error:
            raise InputError(f"invalid parameters for {self.name}: {error}") from None


def _check_rate(rate: Rate) -> None:
    scale, power = rate
    if scale < _MIN_RATE_SCALE or power > _MAX_RATE_POWER:
        raise InputError(
            f"`rate` C,P needs C above 0 (at least {_MIN_RATE_SCALE:g})"
            f" and P from 0 to {_MAX_RATE_POWER}",
            parameter="rate",
        )
