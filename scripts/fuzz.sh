#!/bin/bash
# fuzz.sh [PARSER...]: run cargo-fuzz on each parser for FUZZ_SECONDS (default 600), in at most 512 MiB and 5 s an
# input. The parsers are site, hostlist, variables, wrappers, srun, configuration and log.
set -euo pipefail
cd "$(dirname "$0")/.."
(($#)) || set -- site hostlist variables wrappers srun configuration log
project=$PWD place=$PWD/target/fuzz
mkdir -p "$place"
PATH=$place/tools/bin:$PATH
command -v cargo-fuzz >/dev/null || cargo install --locked --root "$place/tools" cargo-fuzz

# Made here, because `cargo install --git` refuses a repository in which two packages have programs.
cat >"$place/manifest.$$" <<END
[package]
name = "fuzz"
edition = "2024"
metadata = { cargo-fuzz = true }
[workspace]
[dependencies]
libfuzzer-sys = "0.4"
ucx-check = { path = "$project/cli" }
ucx-check-core = { path = "$project/core" }
[[bin]]
name = "parsers"
path = "$project/tests/fuzz/parsers.rs"
END
mv "$place/manifest.$$" "$place/Cargo.toml"
# The parsers hold no unsafe code, so no sanitizer is needed, and stable Rust will do.
cargo fuzz build --fuzz-dir "$place" --target-dir "$place/build" --sanitizer none --debug-assertions parsers
fuzzer=$(echo "$place"/build/*/release/parsers)

seeds() {
    case $1 in
        site) echo 'mode=fix memlock=64GiB skip=shm-unusable,pmi-mismatch deadline=1.5s fabric=n[1-4] max-contexts=9' ;;
        hostlist) echo 'r[1-2]n[001-016,20],login' ;;
        variables) printf '%s\n' '^rc,\tcp,ud:aux' 'mlx5_[0-2]:1,eth0' '^=ib,10.0.0.0/8' 'pml = "^ucx" # x' ;;
        wrappers) printf '%s\n' 'env -u A -S x B=1 timeout -k1 5 app' 'python -uW x -m mpi4py a.py' '0-3 a %t' \
            "#!/bin/sh\\nset -e; export A=\${A:-\$((1))} && cd ~/x\\nexec \"\$@\" >f" 'from a import (b,\nc)' \
            'torchrun --nnodes 1:2 --rdzv_endpoint=[::1]:9 a' 'apptainer -q exec -e --env A=1 b' 'conda run -n a b' ;;
        srun) echo '-lN 2 --mpi=pmix --chd /x --ucx-check=off -- a : -n1 --multi-prog b' ;;
        configuration) printf '%s\n' 'Include %c.conf' 'NodeName=n[1-2] State=CLOUD \\\nA="b c"' 'optional x.so a=b # c' ;;
        log) cut -f 2 "$project/cli/tests/samples.tsv" ;;
    esac
}

for parser; do
    mkdir -p "$place/$parser/corpus"
    cd "$place/$parser"
    seeds "$parser" | nl | while read -r number seed; do printf %s "${seed//\\n/$'\n'}" >"corpus/seed-$number"; done
    FUZZ_PARSER=$parser "$fuzzer" corpus -max_total_time="${FUZZ_SECONDS:-600}" \
        -rss_limit_mb=512 -timeout=5 2>log || { tail -n 30 log; echo "The input is in $PWD." >&2; exit 1; }
    echo "$parser: $(tail -n 1 log)"
done
