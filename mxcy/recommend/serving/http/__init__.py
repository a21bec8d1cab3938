"""`mxcy serve`: a saved model behind HTTP. Only `server` needs the `serve` extra."""
