"""The same seeded calls, made on MXNet 1.9.1 and on mxcy.

`pytest tests/comparison` checks mxcy against what MXNet gave, which is kept in `from_mxnet.json.xz`.
With `--mxnet PYTHON` it asks that interpreter instead, and also has it run what mxcy exports.
`--renew` then keeps the answers, and renews the other recordings of MXNet under `tests/`.

Only `test_*.py` import mxcy. The other files are given the library, and run under MXNet's interpreter too.
"""
