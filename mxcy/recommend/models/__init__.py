"""One file for each model, and the bases that they share."""
