"""The content of the HTML reports, and its rendering."""
