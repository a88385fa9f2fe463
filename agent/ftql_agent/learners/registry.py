"""The built-in learners by name. Importing this module imports neither NumPy nor any kernel."""

from collections.abc import Mapping

from ftql_agent.learners.base import BuiltinLearner, Learner
from ftql_protocol.config import Feedback

_BANDIT: tuple[Feedback, ...] = ("bandit",)
_VECTOR_OR_MIXED: tuple[Feedback, ...] = ("vector", "mixed")
_MIXED_OR_VECTOR: tuple[Feedback, ...] = ("mixed", "vector")

_BUILTIN_LEARNERS = (
    BuiltinLearner("ftql", "ftql:Ftql", presets={"paper": {"baseline": False}}),
    BuiltinLearner("tsallis-inf", "tsallis_inf:TsallisInf", feedbacks=_BANDIT),
    BuiltinLearner("exp3", "exp3:Exp3", feedbacks=_BANDIT),
    BuiltinLearner("thompson", "thompson:Thompson", feedbacks=_BANDIT),
    BuiltinLearner("kl-ucb", "kl_ucb:KlUcb", feedbacks=_BANDIT),
    BuiltinLearner(
        "fictitious-play",
        "fictitious_play:FictitiousPlay",
        feedbacks=_VECTOR_OR_MIXED,
        accepts_prior=True,
    ),
    BuiltinLearner(
        "best-response",
        "best_response:BestResponse",
        feedbacks=_VECTOR_OR_MIXED,
        is_memoryless=True,
    ),
    BuiltinLearner("replicator", "replicator:Replicator", feedbacks=_MIXED_OR_VECTOR),
    BuiltinLearner("optimistic", "optimistic:Optimistic", feedbacks=_MIXED_OR_VECTOR),
    BuiltinLearner("regret-matching", "regret_matching:RegretMatching", feedbacks=_VECTOR_OR_MIXED),
    BuiltinLearner("fixed", "fixed:Fixed"),
)
LEARNERS: dict[str, Learner] = {learner.name: learner for learner in _BUILTIN_LEARNERS}
DEFAULT_LEARNER = "ftql"


def get_learner(name: str, custom_learners: Mapping[str, Learner] | None = None) -> Learner:
    """Return the descriptor for `name`, which may come from the wire and is never imported.

    Args:
        name: A key of LEARNERS, or "module:Class".
        custom_learners: The descriptors of the classes that this process's user supplied.
    """
    return (custom_learners or {}).get(name) or LEARNERS.get(name) or Learner(name)
