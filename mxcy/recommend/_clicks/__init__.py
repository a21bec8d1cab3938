"""Click logs, and the models that predict clicks."""
