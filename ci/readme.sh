# The README's two commands, word for word: the example, then the tests.
mapfile -t commands < <(grep '^python3 -m venv' README.md)
test "${#commands[@]}" -eq 2
for command in "${commands[@]}"; do
    time PIP_QUIET=1 bash -c "$command"
done
