"""Using what was learnt: rules, top-k, metrics and HTTP. It only reads a model, and is safe on any thread."""
