# Style, types and the direction of imports.
uv venv --quiet --python python3 "$CI_WORK/lint"
source "$CI_WORK/lint/bin/activate"
uv pip install --quiet -r ci/tools.txt -r pyproject.toml --extra distributed --extra plot

ruff check .
ruff format --check .
mypy
lint-imports
