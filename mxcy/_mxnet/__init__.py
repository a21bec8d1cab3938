"""What only programs and libraries that say `import mxnet` need: MXNet's module paths, and its private names.

`alias_mxnet` loads this package. Nothing else imports it.
"""

from mxcy._mxnet import leniency, names, paths


def install() -> None:
    leniency.install()
    names.install()
    paths.install()
