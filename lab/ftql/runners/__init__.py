"""The drivers that play an experiment: in this process, or over sockets."""
