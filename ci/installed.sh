# The main call outside the checkout, with no extras: from a wheel, then from a git URL.
checkout="$PWD"
uv build --quiet --out-dir "$CI_WORK/dist"
cp ci/main_call.py "$CI_WORK"
cd "$CI_WORK"

for source in dist/*.whl "git+file://$checkout"; do
    uv venv --quiet --clear --python python3 installed
    uv pip install --quiet --python installed "$source"
    installed/bin/python main_call.py
done
