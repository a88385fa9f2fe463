"""Random faults for a SimulatedNetwork, and the replay of its journal."""

import io

from ftql_coordinator.storage.journal import Journal
from helpers.simulated_network import SimulatedNetwork

FAULTS_PER_SCHEDULE = 12


def _relies_on_single_delivery(network, player):
    """A scheduled player's resynchronization assumes that, as on TCP, no message is repeated."""
    config = network.experiment.player_configs[player]
    return config.has_variable_widths or (config.is_scheduled and network.timeouts.frame_deadline)


def inject_fault(network):
    player = network.random.choice(network.list_running_players())
    match network.random.randrange(9):
        case 0 if network.journal:
            network.crash_coordinator()
        case 1 if network.journal:
            network.start_agent(player)
        case 2:
            network.reconnect(player)
        case 3:
            network.drop_connection(player, is_silent=network.random.random() < 0.3)
        case 4 | 5 if not _relies_on_single_delivery(network, player):
            network.repeat_control_message(player)
        case 6 | 7 if network.journal:
            network.send_stale_frame()
        case 8:
            network.send_malformed_frame(player)


def run_with_faults(network):
    fault_count = 0
    while fault_count < FAULTS_PER_SCHEDULE and network.list_running_players():
        if network.random.random() < 0.1:
            inject_fault(network)
            fault_count += 1
        network.run_step()
    network.run_to_end()


def replay_journal(network):
    """Run a new coordinator and new agents on a copy of the journal without its final reports."""
    journal = Journal(network.journal_file)
    journal.reopen(batch_size=1)
    replay = SimulatedNetwork(network.experiment)
    reports_size = len(journal.read_corrupt_tail())
    replay.journal_file = io.BytesIO(network.journal_file.getvalue()[:-reports_size])
    replay.start_coordinator()
    assert replay.session.completed_rounds == network.session.completed_rounds
    replay.run_to_end()
    return replay
