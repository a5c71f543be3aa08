# The site, with warnings as errors, and the notebooks.
uv venv --quiet --python python3 "$CI_WORK/docs"
source "$CI_WORK/docs/bin/activate"
uv pip install --quiet --editable ".[docs,examples]" ipykernel nbclient

sphinx-build --quiet --fail-on-warning --keep-going docs "$CI_WORK/site"
jupyter execute examples/*.ipynb
