"""The one graph form, and the compiler that turns it into plans."""
