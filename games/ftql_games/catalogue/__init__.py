"""Games by name. To add one, write its builder under `@register_game` in one of these modules."""

from ftql_games.catalogue import classic, networks, random_games
from ftql_games.catalogue.entry import CATALOGUE, Entry

__all__ = ["CATALOGUE", "Entry", "classic", "networks", "random_games"]
