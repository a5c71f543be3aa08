# The tests on the newest Python that Numba supports. It comes from conda-forge, by micromamba.
micromamba create --quiet --yes --prefix "$CI_WORK/python" --channel conda-forge python=3.15
uv venv --quiet --python "$CI_WORK/python/bin/python" "$CI_WORK/newest"
source "$CI_WORK/newest/bin/activate"
uv pip install --quiet --editable ".[test]"

pytest -q -n 2
