"""`ftql.reproduce`: selection and execution of the checks."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ftql.api.arguments import validate_keywords
from ftql.config.settings import Settings
from ftql.reproduction import (
    best_response,
    fictitious_play,
    paper_examples,
    populations,
    stability,
    wireless,
)
from ftql.reproduction.data import Check, Claim, Reproduction
from ftql.runners.progress import ProgressCallback
from ftql.storage.files import reserve_directory
from ftql_games.parameters import format_suggestion, normalize_name
from ftql_protocol.errors import InputError
lazy from ftql.reproduction.figures import save_chart

_CHECKS_BY_SOURCE = {
    "paper": paper_examples.CHECKS | stability.CHECKS,
    "classical": fictitious_play.CHECKS | best_response.CHECKS | populations.CHECKS,
    "wireless": wireless.CHECKS,
}
CHECKS: dict[str, Check] = {
    name: check for checks in _CHECKS_BY_SOURCE.values() for name, check in checks.items()
}


@validate_keywords
def reproduce(
    only: str | Iterable[str] | None = None,
    *,
    seed: int = 0,
    out: str | Path | None = None,
    progress: ProgressCallback | None = None,
) -> Reproduction:
    """Check published claims by simulation.

    Args:
        only: Substrings of claim names, or the sources "paper", "classical" and "wireless"; all
            by default.
        seed: The seed of the noise, the play and the random games.
        out: A directory for the figures. None is overwritten.
        progress: Called with the finished and total numbers of claims.
    """
    seed = Settings.from_mapping({"seed": seed}).seed
    patterns = [only] if isinstance(only, str) else [str(pattern) for pattern in only or ()]
    names = select_claim_names(patterns)
    claims = []
    figure_paths: list[Path] = []
    with ExitStack() as stack:
        if out:
            stack.enter_context(reserve_directory(Path(out)))
            _check_no_figures(Path(out), names)
        stack.enter_context(np.errstate(all="ignore"))  # a NaN fails its claim without a warning
        for name in names:
            result = CHECKS[name](seed)
            claims.append(Claim(name, result.expected, result.observed, bool(result.holds)))
            if out and result.build_chart:
                figure_paths += save_chart(result.build_chart(), Path(out), name)
            if progress:
                progress(len(claims), len(names))
    return Reproduction(seed, claims, [str(path) for path in figure_paths])


def select_claim_names(patterns: Sequence[str]) -> list[str]:
    """Return the names that match any of `patterns`, in `CHECKS` order; all for no pattern."""
    selected_names: set[str] = set()
    for pattern in map(normalize_name, patterns):
        source_checks = _CHECKS_BY_SOURCE.get(pattern, {})
        matches = {name for name in CHECKS if pattern in name or name in source_checks}
        if not matches:
            suggestion = format_suggestion(pattern, [*CHECKS, *_CHECKS_BY_SOURCE])
            raise InputError(
                f"no claim has {pattern!r} in its name{suggestion}; specify no name for all"
                " claims, or 'paper' for those of the FTQL paper"
            )
        selected_names |= matches
    return [name for name in CHECKS if not patterns or name in selected_names]


def _check_no_figures(directory: Path, names: Sequence[str]) -> None:
    existing_paths = [path for name in names for path in sorted(directory.glob(f"{name}.*"))]
    if existing_paths:
        raise InputError(
            f"{directory} already holds {existing_paths[0].name}: choose another directory",
            parameter="out",
        )
