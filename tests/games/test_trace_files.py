"""Reading measured traces, and mapping their times to rounds."""

import gzip
from itertools import pairwise

import numpy as np
import pytest

from ftql_games.errors import GameError
from ftql_games.load import load_game
from ftql_games.wireless.trace import TraceTimeline

K7 = """{"channels": [11, 12, 13], "node_count": 4}
datetime,src,dst,channel,mean_rssi,pdr,tx_count
2020-01-01T00:00:00.0,1,0,11,-70,0.9,100
2020-01-01 00:00:00,2,0,,-70,0.5,100
2020-01-01 00:00:00,1,3,11,-70,0.1,100
2020-01-01 00:00:00,3,,11,-70,0.2,100
2020-01-01T01:00:00.0,1,0,11,-70,0.3,100
2020-01-01T01:00:00.0,1,0,12,-70,0.7,100
"""


def load_values(tmp_path, content, round_count=4, filename="trace.csv", **params):
    """Return the channel values as [round][device][channel]."""
    path = tmp_path / filename
    data = content.encode()
    path.write_bytes(gzip.compress(data) if filename.endswith(".gz") else data)
    timeline = TraceTimeline(load_game("trace", {"file": str(path), **params}), round_count)
    segments = pairwise([*timeline.start_rounds, round_count])
    return [
        game.solo_payoffs.tolist()
        for (start, end), game in zip(segments, timeline.iter_games(), strict=True)
        for _ in range(start, end)
    ]


@pytest.mark.parametrize(
    "content",
    [
        "round,channel,value\n0,2,0.9\n0,10,0.25\n2,2,0.1\n",
        "Value,Channel,Round\n0.1,2,2\n0.25,10,0\n0.9,2,0\n0.9,2,0\n",
        "\ufeffSurvey, hall B\r\n\r\nRound;Ch 2;Ch 10\r\n0;0,9;0,25\r\n;;\r\n2;0,1;\r\n",
        "slot\tchannel A\tchannel B\n0\t90%\tn/a\n2\t10%\t25%\n",
        ",round,a,b\n0,0,0.9,0.25\n1,2,0.1,NaN\n",
        "ch1,ch2\n0.9,0.25\n0.9,0.25\n0.1,0.25\n",
        "time (ms),a,b\n1700000000100,0.9,0.25\ntime (ms),a,b\n1700000000200,0.1,0.25\n",
        "timestamp,a,b\n2024-03-31T03:00+02:00,0.9,0.25\n2024-03-31 02:00:00Z,0.1,0.25\n",
        "Date,Time,a,b\n3/13/2024,12:30 PM,0.1,0.25\n3/13/2024,12:30 AM,0.9,0.25\n",
        "time,channel,rssi,pdr\n0.5,2,-70,0.9\n0.5,10,-80,0.25\n0.7,2,-90,0.1\n",
        "index,time,Temp (C),ch1,ch2,Average\n1,0,21,0.9,0.25,0.6\n2,5,22,0.1,0.25,0.2\n",
        "time,channel,PDR (%)\n0,1,90\n0,2,25\n# restart, code 3\n5,1,10\n",
        "time,a (%),b (%)\n0,0.9,0.25\n5,0.1,0.25\n",
        "time,Freq (MHz),value\n0,868.25,0.9\n0,868.3,0.25\n5,868.250,0.1\n",
        "time,slot offset,link quality,channel,value\n0,3,9,1,0.9\n0,1,8,2,0.25\n5,0,7,1,0.1\n",
        "time,channel,value\n0,11,0.9\n0,12,0.25\n5,11,0.1\n9,1",
        "time,src,dst,channel,pdr\n0,1,0,1,0.9\n0,1,0,2,0.25\n3,1,7,1,0.5\n5,1,0,1,0.1\n",
    ],
)
def test_layouts_and_spellings_give_the_same_values(tmp_path, content):
    assert load_values(tmp_path, content) == [[[0.9, 0.25]]] * 2 + [[[0.1, 0.25]]] * 2


def test_devices_are_in_natural_order_and_unmeasured_links_pay_zero(tmp_path):
    content = "round,device,channel,value\n0,n10,a,0.5\n0,n9,b,0.7\n"
    assert load_values(tmp_path, content, 1) == [[[0, 0.7], [0.5, 0]]]
    assert load_values(tmp_path, content, 1, devices=1) == [[[0, 0.7]]]


@pytest.mark.parametrize("heading", ["Mote", "dev_eui", "DevEUI", "Source Address", "Node ID"])
def test_device_column_is_recognized(tmp_path, heading):
    content = f"time,{heading},channel,value\n0,a,1,TRUE\n0,b,1,FALSE\n"
    assert load_values(tmp_path, content, 1) == [[[1], [0]]]


@pytest.mark.parametrize(
    ("heading", "first_time", "second_time"),
    [
        ("time (msec)", "0", "172800000"),
        ("Time [hr]", "0", "48"),
        ("time_mins", "0", "2880"),
        ("date", "20240131", "20240202"),
        ("timestamp", "20240131235900", "20240202235900"),
    ],
)
def test_times_two_days_apart(tmp_path, heading, first_time, second_time):
    content = f"{heading},a\n{first_time},1\n{second_time},2\n"
    values = load_values(tmp_path, content, seconds_per_round=86_400)
    assert np.ravel(values).tolist() == [1, 1, 2, 2]


def test_round_sees_the_latest_value_at_its_start(tmp_path):
    content = "time,a\n100.0,1\n100.25,2\n100.3,3\n100.45,4\n900,5\n"
    values = load_values(tmp_path, content, 6, seconds_per_round=0.1)
    assert np.ravel(values).tolist() == [1, 1, 1, 3, 3, 4]


@pytest.mark.parametrize("filename", ["site.k7", "site.k7.gz"])
def test_k7_gives_the_links_to_one_receiver(tmp_path, filename):
    assert load_values(tmp_path, K7, 2, filename) == [
        [[0.9, 0.7, 0], [0.5, 0.5, 0.5]],
        [[0.3, 0.7, 0], [0.5, 0.5, 0.5]],
    ]
    assert load_values(tmp_path, K7, 1, filename, receiver=3) == [[[0.1, 0, 0]]]


@pytest.mark.parametrize(
    ("content", "params", "message"),
    [
        ("round,a\n0,1\n\n0,0.5\n", {}, "line 4: a has the value 0.5, but line 2 gives 1"),
        ("round,a\n0,1\n1,-70\n", {}, "line 3, column 2: '-70' is negative"),
        ("round,a\n0,1\n1,high\n", {}, "line 3, column 2: 'high' is not a number"),
        ("round,a\n0,1\n0.5,1\n", {}, "line 3, column 1: '0.5' is not a round"),
        ("round,a\n0,1\n1,0,5\n", {}, "row 3 has 3 cells"),
        ("round,channel,value\n0,1,1\n1,,1\n", {}, "line 3, column 2: an empty cell"),
        ("date,a\n01/02/2024,1\n02/02/2024,1\n", {}, "line 3.* day or the month first"),
        ("time,a\n23:59:00,1\n00:01:00,0\n", {}, "line 3.* next day"),
        ("time,a\n45363.5,1\n45364,0\n", {"seconds_per_round": 1}, "may be days"),
        ("time (ticks),a\n0,1\n", {"seconds_per_round": 1}, "add their unit"),
        ("time,ch1,ch2,wind\n0,1,1,7\n", {}, "column 4: 'wind' may not be a channel"),
        ("time,channel,PER\n0,1,0.1\n", {}, "'PER' measures losses"),
        ("round,a\n9000,1\n", {}, "starts at round 9,000"),
        ("round,a\n0,1\n", {"seconds_per_round": 1}, "has rounds, not times"),
        ("round,a\n0,1\n", {"receiver": 1}, "only to k7"),
        ("sample,a\n0,1\n", {}, "no column named round or time"),
        ("round,a\n", {}, "no rows follow"),
        (K7, {"receiver": 1}, "node 1 receives nothing"),
        (K7, {"devices": 3}, "has 2 devices"),
        (K7.replace(",12,-70", ",99,-70"), {}, "line 8, column 4: '99' is not among the channels"),
    ],
)
def test_invalid_trace_names_the_cause(tmp_path, content, params, message):
    with pytest.raises(GameError, match=message):
        load_values(tmp_path, content, **params)


def test_truncated_gzip_is_an_error(tmp_path):
    path = tmp_path / "site.k7.gz"
    path.write_bytes(gzip.compress(K7.encode())[:-20])
    with pytest.raises(GameError, match="gzip data is corrupt"):
        load_game("trace", {"file": str(path)})
