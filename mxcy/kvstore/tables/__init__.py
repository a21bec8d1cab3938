"""Tables that are not in memory as a whole: what stands for them, and fetching the rows that a batch reads."""
