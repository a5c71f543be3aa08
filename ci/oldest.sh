# The tests on the oldest dependencies that pyproject.toml admits.
uv venv --quiet --python 3.11 "$CI_WORK/oldest"
source "$CI_WORK/oldest/bin/activate"
uv pip install --quiet --constraints ci/oldest.txt --editable ".[test]"

NUMBA_CACHE_DIR="$CI_WORK/oldest/numba" pytest -q -n 2
