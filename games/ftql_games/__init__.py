"""Games, their file formats and their equilibria."""
