"""Results as text, shared by the terminal and the HTML pages. Nothing here prints."""
