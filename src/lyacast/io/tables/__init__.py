"""Tables in and out, whole or in chunks."""
