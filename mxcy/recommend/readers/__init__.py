"""From any source to typed columns, from those to their roles, and from those to data."""
