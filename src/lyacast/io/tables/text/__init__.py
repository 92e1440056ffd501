"""Tables of plain text, and the spreadsheets and LaTeX tables that are read as such."""
