"""A run's traffic, from the feedback pipeline's counters."""

from collections import Counter
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from ftql.evaluation.result import DownlinkRates, TrafficStats
from ftql_coordinator.pipelines.base import FeedbackPipeline
from ftql_coordinator.pipelines.message_counter import MessageCounter, MessageCounts
from ftql_coordinator.pipelines.observation import Observation
from ftql_coordinator.pipelines.scheduled import ScheduledPipeline
from ftql_protocol.config import FLOAT_BITS, PlayerConfig
from ftql_protocol.framing import Envelope, Framing
from ftql_protocol.sockets import count_stream_bytes

_PACKET_HEADER_BYTES = 52  # IPv4, and TCP with timestamps
_MAX_SEGMENT_BYTES = 1448  # what those headers leave of Ethernet's 1,500 bytes

type _Messages = Counter[int]  # the number of messages, by payload length in bits


class _Totals(NamedTuple):
    """Traffic, summed over the players so far."""

    uplink: _Messages
    downlink: _Messages
    device_downlink: _Messages  # as if each replica had a connection of its own
    payload_bits: Counter[str]  # by direction


def sum_traffic(
    player_configs: Sequence[PlayerConfig],
    pipeline: FeedbackPipeline,
    *,
    is_encrypted: bool,
    overhead_bytes: int,
) -> TrafficStats:
    """Sum what each player was sent and sent back, with the framing that sockets add to it."""
    totals = _Totals(Counter(), Counter(), Counter(), Counter())
    if isinstance(pipeline, ScheduledPipeline):
        for config, counter in zip(player_configs, pipeline.message_counters, strict=True):
            _add_scheduled_player(totals, config, counter)
    else:
        _add_lockstep_players(totals, player_configs, pipeline.observations)
    payoff_count = active_round_count = 0
    for config, observation in zip(player_configs, pipeline.observations, strict=True):
        sent_rounds = int(observation.get_sent_rounds().sum())
        active_round_count += sent_rounds
        payoff_count += sent_rounds * config.codes_per_round
        if config.learner.prior_scores:  # a score for each action, and their weight
            totals.payload_bits["down"] += FLOAT_BITS * (config.action_count + 1)
    divisor = max(active_round_count, 1)
    return TrafficStats(
        payload_bits_down=totals.payload_bits["down"],
        payload_bits_up=totals.payload_bits["up"],
        stream_bytes_down=_sum_stream_bytes(totals.downlink, is_encrypted),
        stream_bytes_up=_sum_stream_bytes(totals.uplink, is_encrypted),
        overhead_bytes=overhead_bytes,
        payoffs_sent=payoff_count,
        messages_down=totals.downlink.total(),
        per_active_round=DownlinkRates(
            messages=totals.device_downlink.total() / divisor,
            payload_bits=totals.payload_bits["down"] / divisor,
            stream_bytes=_sum_stream_bytes(totals.device_downlink, is_encrypted) / divisor,
            ip_bytes=_sum_ip_bytes(totals.device_downlink, is_encrypted) / divisor,
        ),
    )


def _add_lockstep_players(
    totals: _Totals, player_configs: Sequence[PlayerConfig], observations: Sequence[Observation]
) -> None:
    framings: dict[tuple[object, ...], Framing] = {}
    for config, observation in zip(player_configs, observations, strict=True):
        shape = (config.action_count, config.feedback, config.quantizer.bits, config.acknowledges)
        if shape not in framings:
            framings[shape] = Framing(config)
        # Only the run's last frame can be shorter than batch_size.
        full_count, remainder = divmod(int(observation.get_sent_rounds()[0]), config.batch_size)
        frame_counts = {config.batch_size: full_count} | ({remainder: 1} if remainder else {})
        for round_count, frame_count in frame_counts.items():
            uplink_bits = framings[shape].get_uplink_envelope(round_count).bit_count
            downlink_bits = framings[shape].get_downlink_envelope(round_count).bit_count
            replica_count = config.replica_count
            totals.uplink[uplink_bits] += frame_count
            totals.downlink[downlink_bits] += frame_count
            totals.device_downlink[downlink_bits // replica_count] += frame_count * replica_count
            totals.payload_bits["up"] += frame_count * uplink_bits
        totals.payload_bits["down"] += int(observation.get_sent_bits().sum())


def _add_scheduled_player(totals: _Totals, config: PlayerConfig, counter: MessageCounter) -> None:
    uplink = counter.get_uplink_counts()
    downlink = counter.get_downlink_counts()
    totals.uplink.update(_merge_replicas(config, uplink))
    totals.downlink.update(_merge_replicas(config, downlink))
    totals.device_downlink.update(_sum_replicas(downlink))
    totals.payload_bits.update(up=uplink.total_bits, down=downlink.total_bits)


def _sum_replicas(counts: MessageCounts) -> dict[int, int]:
    by_size = counts.message_counts.sum(axis=0)
    return {int(counts.bit_counts[size]): int(by_size[size]) for size in np.flatnonzero(by_size)}


def _merge_replicas(config: PlayerConfig, counts: MessageCounts) -> dict[int, int]:
    """Return the messages of one connection, on which replicas share a round's message.

    Blocks of replicas run independently, so several replicas give an estimate: every message has
    the mean length, and under random activity the replicas' frames coincide only by chance.
    """
    if config.replica_count == 1 or not counts.total_bits:
        return _sum_replicas(counts)
    by_replica = counts.message_counts.sum(axis=1)
    message_count = int(by_replica.max())
    if config.activity < 1:
        present_rounds = config.present_round_count
        message_count = round(present_rounds * (1 - np.prod(1 - by_replica / present_rounds)))
    return {round(counts.total_bits / message_count): message_count}


def _count_frame_bytes(bit_count: int, is_encrypted: bool) -> int:
    envelope = Envelope.from_bit_count(bit_count)
    return count_stream_bytes(len(envelope.header) + envelope.size, is_encrypted)


def _sum_stream_bytes(messages: _Messages, is_encrypted: bool) -> int:
    return sum(count * _count_frame_bytes(bits, is_encrypted) for bits, count in messages.items())


def _sum_ip_bytes(messages: _Messages, is_encrypted: bool) -> int:
    """Assume that each message starts a packet, and leave out TCP's own acknowledgements."""
    packet_count = sum(
        count * ceil(_count_frame_bytes(bits, is_encrypted) / _MAX_SEGMENT_BYTES)
        for bits, count in messages.items()
    )
    return _sum_stream_bytes(messages, is_encrypted) + packet_count * _PACKET_HEADER_BYTES
