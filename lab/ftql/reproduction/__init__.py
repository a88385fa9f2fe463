"""Published results, each checked by a simulation. docs/reproduce.md lists them."""
