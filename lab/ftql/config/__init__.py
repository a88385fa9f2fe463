"""Settings: their declarations, parsing, validation and resolution into an experiment."""
