"""The default quasar model: a factor model of the red side, and a regression from its factors to the line."""
