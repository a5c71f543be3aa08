# R, which the tests compare with.
if ! command -v Rscript >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends r-base-core >/dev/null
fi
