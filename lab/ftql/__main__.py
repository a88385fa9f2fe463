"""`python -m ftql`."""

from ftql.cli import main

main()
