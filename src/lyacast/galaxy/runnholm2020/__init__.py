"""The tables and relations that Runnholm et al. 2020 print, and their paper redone."""
