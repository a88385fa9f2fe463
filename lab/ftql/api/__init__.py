"""The functions and classes that `ftql` exports. docs/python.md is their guide."""
