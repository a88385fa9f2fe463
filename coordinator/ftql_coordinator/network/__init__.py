"""The session with the agents, which is a state machine, and the server that drives it."""
