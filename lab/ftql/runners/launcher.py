"""`run`: a coordinator in this process, and its agents in worker processes."""

import math
from concurrent.futures import Future
from functools import partial

import numpy as np
from msgspec import structs

from ftql.config.experiment import Experiment
from ftql.evaluation.result import RunData
from ftql.runners.agent_worker import confirm_ready, load_agent_kernels, run_players
from ftql.runners.coordinator import CoordinatorOptions, reserve_connections, run_coordinator
from ftql.runners.processes import WorkerExitError, WorkerPool, get_cpu_count
from ftql_agent.client import get_max_agents_per_process
from ftql_agent.device import AgentOptions
from ftql_agent.learners.registry import DEFAULT_LEARNER
from ftql_compiler.errors import FtqlError
from ftql_coordinator.network.session import CoordinatorSession
from ftql_protocol.config import LearnerConfig, PlayerConfig
from ftql_protocol.errors import RunError
from ftql_protocol.features import get_required_features

MAX_PROCESSES = 64  # with more players than this, each process hosts several
_AGENT_TIMEOUT_MARGIN_SECONDS = 10  # the coordinator times out first, and names the player


def run_with_local_agents(experiment: Experiment, options: CoordinatorOptions) -> RunData:
    """Play the experiment over loopback. No agent process outlives the call."""
    reserve_connections(experiment.player_count)
    groups = _group_players(experiment.player_count)
    agent_options = AgentOptions(
        address="",  # known only after the coordinator binds
        key_directory=options.key_directory,
        timeout=options.timeout + _AGENT_TIMEOUT_MARGIN_SECONDS,
        custom_learners=experiment.learners.custom_learners,
        custom_quantizers=experiment.custom_quantizers,
    )
    preload = partial(load_agent_kernels, _select_preload_configs(experiment))
    tasks: list[tuple[list[int], Future[None]]] = []

    def start_agents(address: str) -> None:
        workers_ready.result()  # start-up must not count against the timeout
        tasks.extend((group, pool.submit(run_players, address, group)) for group in groups)

    def check_agents(session: CoordinatorSession) -> None:
        if session.requires_all_players:
            for group, future in tasks:
                _check_task(group, future)

    with WorkerPool(len(groups), shared_arguments=(agent_options,), preload=preload) as pool:
        # The coordinator compiles its kernels while the fork server compiles the agents'.
        workers_ready = pool.submit(confirm_ready)
        if agent_options.custom_learners:  # these can fail to load: find out before writing files
            workers_ready.result()
        return run_coordinator(
            experiment, options, start_agents, check_agents, agents_can_restart=False
        )


def _group_players(player_count: int) -> list[list[int]]:
    """Return the player indices of each process."""
    process_count = player_count
    if player_count > MAX_PROCESSES:
        process_count = max(
            min(max(get_cpu_count(), 2), MAX_PROCESSES),
            math.ceil(player_count / get_max_agents_per_process()),
        )
    return [group.tolist() for group in np.array_split(range(player_count), process_count)]


def _select_preload_configs(experiment: Experiment) -> list[PlayerConfig]:
    """Return one config for each distinct set of kernels, with no reference to users' code."""
    configs = {}
    for config in experiment.player_configs:
        if config.quantizer.name in experiment.custom_quantizers:
            continue
        learner = config.learner
        if learner.name in experiment.learners.custom_learners:
            learner = LearnerConfig(name=DEFAULT_LEARNER, params={})
        features = frozenset(get_required_features(config))
        key = (config.quantizer.name, config.feedback, features, learner.name, repr(learner.params))
        if key not in configs:
            configs[key] = structs.replace(config, learner=learner)
    return list(configs.values())


def _check_task(players: list[int], future: Future[None]) -> None:
    """Raise the error that stopped the process of `players`, if there is one."""
    error = future.exception() if future.done() else None
    if error is None:
        return
    label = f"player {players[0]}"
    if len(players) > 1:
        label = f"players {players[0]} to {players[-1]}"
    if isinstance(error, WorkerExitError):
        raise RunError(f"the process of {label} {error.reason}")
    if isinstance(error, FtqlError):
        raise error
    raise RunError(f"the process of {label} failed: {type(error).__name__}: {error}") from error
