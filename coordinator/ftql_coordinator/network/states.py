"""The states of a coordinator's session and of its player slots, and their transitions."""

from enum import Enum, IntEnum, auto


class SessionState(Enum):
    JOINING = auto()  # some players have not joined
    STARTING = auto()  # the first frame of this session is open, at the start or after a resume
    PLAYING = auto()
    REPORTING = auto()  # all rounds are played, and some final reports are missing
    FINISHED = auto()


SESSION_TRANSITIONS = {
    # A resumed session skips the states that its journal has passed.
    SessionState.JOINING: {SessionState.STARTING, SessionState.REPORTING, SessionState.FINISHED},
    SessionState.STARTING: {SessionState.PLAYING},
    SessionState.PLAYING: {SessionState.REPORTING},
    SessionState.REPORTING: {SessionState.FINISHED},
    SessionState.FINISHED: set(),
}


class SlotState(IntEnum):  # integers hash faster, and the table is read in every frame
    DISCONNECTED = auto()
    JOINED = auto()  # waits for the other players to join
    REPLAYING = auto()  # has been sent part of its history, and will request the rest
    AWAITING_ACTIONS = auto()  # under scheduled play, the state of every agent that is on time
    AWAITING_FEEDBACK = auto()  # has sent its actions for the open frame
    LATE = auto()  # will send actions for a frame that closed without them
    AWAITING_REPORT = auto()
    REPORTED = auto()


class SlotEvent(IntEnum):
    JOIN = auto()
    DISCONNECT = auto()
    SEND_PARTIAL_HISTORY = auto()
    SEND_LIVE_HISTORY = auto()
    RECEIVE_ACTIONS = auto()
    SEND_FEEDBACK = auto()
    MISS_DEADLINE = auto()
    COMPLETE_ROUNDS = auto()
    RECEIVE_REPORT = auto()


_ON_HISTORY = {
    SlotEvent.SEND_PARTIAL_HISTORY: SlotState.REPLAYING,
    SlotEvent.SEND_LIVE_HISTORY: SlotState.AWAITING_ACTIONS,
}
_ON_DISCONNECT = {SlotEvent.DISCONNECT: SlotState.DISCONNECTED}

SLOT_TRANSITIONS: dict[SlotState, dict[SlotEvent, SlotState]] = {
    SlotState.DISCONNECTED: {SlotEvent.JOIN: SlotState.JOINED},
    SlotState.JOINED: {**_ON_HISTORY, **_ON_DISCONNECT},
    SlotState.REPLAYING: {**_ON_HISTORY, **_ON_DISCONNECT},
    SlotState.AWAITING_ACTIONS: {
        SlotEvent.RECEIVE_ACTIONS: SlotState.AWAITING_FEEDBACK,
        SlotEvent.MISS_DEADLINE: SlotState.LATE,
        SlotEvent.COMPLETE_ROUNDS: SlotState.AWAITING_REPORT,
        SlotEvent.RECEIVE_REPORT: SlotState.REPORTED,  # a scheduled player's rounds can end early
        **_ON_DISCONNECT,
    },
    SlotState.AWAITING_FEEDBACK: {
        SlotEvent.SEND_FEEDBACK: SlotState.AWAITING_ACTIONS,
        **_ON_DISCONNECT,
    },
    SlotState.LATE: {**_ON_HISTORY, **_ON_DISCONNECT},
    SlotState.AWAITING_REPORT: {SlotEvent.RECEIVE_REPORT: SlotState.REPORTED, **_ON_DISCONNECT},
    SlotState.REPORTED: {**_ON_DISCONNECT},
}
