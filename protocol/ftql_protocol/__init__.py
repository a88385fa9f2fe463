"""What both ends of a connection must agree on. SPEC.md is the specification."""
