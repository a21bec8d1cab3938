from mxcy.io._rows import Rows

SLACK: int

def parse_libsvm(
    rows: Rows, text: bytearray, size: int, width: int, needs_label: bool, exact_labels: bool, fields: int = 0
) -> tuple[int, str] | None: ...
