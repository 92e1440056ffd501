"""The shipped kind of quasar model: a factor model of the red side, and a regression from it to the line.

"Quasar method" in these modules is docs/quasar-method.md, whose symbols the docstrings use.
"""
