#!/bin/sh
# Usage: install_libraries.sh PYTHON FOLDER
# Installs GluonNLP, GluonCV, GluonTS and DGL into FOLDER, without MXNet. PYTHON needs Cython and setuptools.
set -eu
python=$("$1" -c 'import sys; print(sys.executable)')
mkdir -p "$2"
folder=$(cd "$2" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
pip() { "$python" -m pip --quiet --disable-pip-version-check "$@"; }

pip install --upgrade --target "$folder" 'pandas<2.3' 'pydantic<2' autocfg matplotlib networkx opencv-python-headless \
    packaging portalocker psutil pyyaml requests toolz typing_extensions yacs
pip install --upgrade --target "$folder" --no-deps dgl==1.0.1 gluoncv==0.10.5.post0 gluonts==0.16.2

# The C file in GluonNLP's archive does not compile on Python 3.11, so Cython writes it again.
cd "$scratch"
pip download --no-deps --no-build-isolation --no-binary gluonnlp gluonnlp==0.10.0
tar xf gluonnlp-0.10.0.tar.gz
cd gluonnlp-0.10.0/src
"$python" -m Cython.Build.Cythonize --quiet --force --inplace -3 gluonnlp/data/fast_bert_tokenizer.pyx
cp -R gluonnlp "$folder"
