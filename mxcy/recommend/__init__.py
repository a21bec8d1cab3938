"""The models behind the `mxcy` command, and their files. Nothing here is public."""

__all__: list[str] = []
