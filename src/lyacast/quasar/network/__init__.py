"""The neural network of Fathivavsari 2020: its published weights, and training new ones."""
