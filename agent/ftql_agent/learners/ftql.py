"""Follow the quantized leader: the parameters, and the choice of the rule that they select."""

from typing import Annotated, Self

from msgspec import structs

from ftql_agent.learners import algorithm_one, change_detection, standardized
from ftql_agent.learners.base import LearnerParameters
from ftql_agent.policy import Policy, PolicyContext
from ftql_protocol.config import Exploration, Feedback, Rate, Regularizer
from ftql_protocol.errors import InputError
from ftql_protocol.quantizers.registry import PREDICTIVE_QUANTIZER

_FIXED_SCHEDULE_PARAMETERS = ("regularizer", "baseline", "rate", "explore")


class Ftql(LearnerParameters, frozen=True, kw_only=True):
    """Follow the quantized leader.

    The default rule has change detection and no parameters. It needs bandit feedback. Any other
    feedback or parameter selects a rule with fixed schedules: standardized, or Algorithm 1.
    """

    change_detection: Annotated[bool | None, "the default rule, which sets its own schedules"] = (
        None
    )
    regularizer: Annotated[Regularizer | None, "the choice map"] = None
    baseline: Annotated[bool | None, "centre and scale the payoffs; false is Algorithm 1"] = None
    rate: Annotated[Rate | None, "the step size C/n^P"] = None
    explore: Annotated[Exploration | None, "the exploration C/n^Q"] = None

    def apply_defaults(self, feedback: Feedback) -> Self:
        if self._uses_change_detection(feedback):
            return structs.replace(self, change_detection=True)
        regularizer, rate, explore = self._get_schedules(feedback)
        return structs.replace(
            self,
            change_detection=None,
            regularizer=regularizer,
            baseline=self.baseline is not False,
            rate=rate,
            explore=explore,
        )

    def get_default_quantizer(self) -> str | None:
        return PREDICTIVE_QUANTIZER if self.change_detection else None

    def supports_windows(self) -> bool:
        return self._uses_change_detection("bandit")

    def build_policy(self, context: PolicyContext) -> Policy:
        if self._uses_change_detection(context.config.feedback):
            return change_detection.build_policy(context)
        rule = algorithm_one if self.baseline is False else standardized
        policy: Policy = rule.build_policy(context, *self._get_schedules(context.config.feedback))
        return policy

    def _uses_change_detection(self, feedback: Feedback) -> bool:
        conflicts = [name for name in _FIXED_SCHEDULE_PARAMETERS if getattr(self, name) is not None]
        if feedback != "bandit":
            conflicts.append(f"{feedback} feedback")
        if self.change_detection and conflicts:
            raise InputError(
                f"change_detection=true cannot be combined with {conflicts[0]}: remove one",
                parameter="learner_params",
            )
        return self.change_detection is not False and not conflicts

    def _get_schedules(self, feedback: Feedback) -> tuple[Regularizer, Rate, Exploration]:
        regularizer = self.regularizer or "entropy"
        if self.baseline is False:
            rate, explore = algorithm_one.DEFAULT_RATE, algorithm_one.DEFAULT_EXPLORATION
        else:
            rate, explore = standardized.get_default_schedules(regularizer, feedback)
        return regularizer, self.rate or rate, self.explore or explore
