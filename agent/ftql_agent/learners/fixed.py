"""A player that does not learn."""

from typing import Annotated

import numpy as np
from msgspec import Meta

from ftql_agent.learners.base import LearnerParameters
from ftql_agent.policy import Policy, PolicyContext, PolicyState
from ftql_protocol.config import PlayerConfig
from ftql_protocol.errors import InputError


class Fixed(LearnerParameters, frozen=True, kw_only=True):
    """A teacher or a legacy device: it keeps its initial strategy."""

    action: Annotated[Annotated[int, Meta(ge=0)] | None, "the action that it always plays"] = None

    def validate(self, config: PlayerConfig) -> None:
        if self.action is None:
            return
        if self.action >= config.action_count:
            raise InputError(
                f"player {config.player}'s actions are 0 to {config.action_count - 1},"
                f" not {self.action}"
            )
        if config.learner.init:
            raise InputError(
                f"specify a fixed action or a row of `init` for player {config.player}, not both"
            )

    def supports_windows(self) -> bool:
        return True

    def build_policy(self, context: PolicyContext) -> Policy:
        schedule = context.build_schedule()
        state = context.build_state(PolicyState, schedule)
        if self.action is not None:
            state.weights.write(np.arange(context.config.action_count) == self.action)
        return Policy(state=state, schedule=schedule)
