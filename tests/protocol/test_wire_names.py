"""The names on the wire and in stored journals, which must survive any renaming in Python."""

from typing import get_args

import msgspec
import pytest

from ftql_protocol import config, messages
from ftql_protocol.quantizers.registry import QUANTIZERS
from ftql_protocol.random_streams import Purpose

MESSAGE_KEYS = {
    "join": "version player token choice session done",
    "more": "",
    "ping": "",
    "report": "strategy snapshots",
    "failed": "reason",
    "welcome": "terms session done",
    "history": "first records live",
    "waiting": "players",
    "probe": "",
    "refused": "reason",
    "stopped": "reason",
    "done": "",
}
STRUCT_KEYS = {
    config.PlayerConfig: "player actions rounds replicas batch seed feedback reports_strategy"
    " counted code link learner snapshots tracked",
    config.QuantizerConfig: "quantizer bits top low high levels",
    config.LinkConfig: "loss burst flip",
    config.LearnerConfig: "name params init prior_scores prior_weight",
    messages.AgentOverrides: "bits quantizer learner params feedback preset",
}


def assert_keys_are_kept(struct_type, version_1_keys):
    """Check that every key of version 1 exists, and that any later key is optional."""
    fields = {field.encode_name: field for field in msgspec.structs.fields(struct_type)}
    for key in version_1_keys.split():
        del fields[key]
    assert not [key for key, field in fields.items() if field.required]


@pytest.mark.parametrize("tag", MESSAGE_KEYS)
def test_message_tags_and_keys(tag):
    message_types = get_args(messages.UplinkMessage | messages.DownlinkMessage)
    [message_type] = [type_ for type_ in message_types if type_.__struct_config__.tag == tag]
    assert message_type.__struct_config__.tag_field == "type"
    assert_keys_are_kept(message_type, MESSAGE_KEYS[tag])


@pytest.mark.parametrize("struct_type", STRUCT_KEYS)
def test_config_keys(struct_type):
    assert_keys_are_kept(struct_type, STRUCT_KEYS[struct_type])


def test_quantizer_names():
    names = {"adaptive", "error-feedback", "dither", "stochastic", "nearest", "none"}
    assert names <= QUANTIZERS.keys()


def test_stream_purposes():
    names = ["ACTION", "NOISE", "CODE", "LOSS", "FLIP", "MATCH", "DIGEST", "LEARNER"]
    assert [Purpose[name] for name in names] == list(range(8))
