"""Backends run a player on packed frames, in lockstep or under scheduled play."""
