"""The default galaxy relation, fitted to several samples pooled together."""
