"""The alternatives that ftql is measured against."""
