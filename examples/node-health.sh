#!/usr/bin/env bash
# Checks all GPUs of this node at once, without a launcher, for a job prolog or a health checker:
#
#     node-health.sh GPUS [PERCENT_OF_PEAK]
#
# Silent if all are well. Otherwise it prints a line for each GPU that is missing, broken, wrong,
# slow or hung, and exits 1. BACKEND=hip checks AMD's.
set -u

gpus=${1:-}
if [[ ! $gpus =~ ^[1-9][0-9]*$ ]]; then
    echo "Usage: $0 GPUS [PERCENT_OF_PEAK]" >&2
    exit 2
fi
percent=${2:-80}
seconds=30

logs=$(mktemp -d) || exit 1
trap 'rm -rf "$logs"' EXIT

# Not a pipe: a process that is stuck in the driver outlives its kill, and would hold it open.
check() {
    local complaint code
    {
        timeout --signal=KILL "$seconds" rankstream --backend "${BACKEND:-cuda}" \
            --device "$1" --independent --only Triad --arraysize "${SIZE:-1GiB}" --numtimes 20 \
            --gigabytes --min-percent-of-peak "$percent"
    } >/dev/null 2>"$logs/$1"
    code=$?
    ((code == 0)) && return
    complaint=$(<"$logs/$1")
    complaint=${complaint##*rankstream: }
    ((code == 137)) && complaint="no answer within $seconds s"
    echo "GPU $1: ${complaint:-exit code $code}"
    return "$code"
}

checks=()
for ((gpu = 0; gpu < gpus; gpu++)); do
    check "$gpu" &
    checks+=($!)
done
unhealthy=0
for process in "${checks[@]}"; do
    wait "$process" || unhealthy=1
done
exit "$unhealthy"
