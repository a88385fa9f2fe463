"""Plans: the search for the fewest feedback bits at which a metric reaches its target."""
