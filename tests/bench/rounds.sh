#!/bin/bash
# rounds.sh STACK ROUNDS ARMS COMMAND: as root inside a lab, run COMMAND as nobody under each arm, in a new order each
# round. Each line of its output gets the round and the arm before it. STACK is the lab's plugstack.conf.
set -euo pipefail
stack=$1 rounds=$2 arms=$3 command=$4
for ((round = 0; round <= rounds; round++)); do
    for arm in $(tr ' ' '\n' <<<"$arms" | shuf); do
        {
            echo "required $LAB/stamp.so"
            [[ $arm != plugin ]] || echo "required $LAB/spank_ucx_check.so"
            [[ $arm != floor ]] || echo "required $LAB/floor.so"
            [[ $arm != first ]] || echo "required $LAB/spank_ucx_check.so after=off watch=off"
            echo "required $LAB/stamp.so last"
        } >"$stack"
        option=
        [[ $arm != prolog ]] || option=--task-prolog=$LAB/prolog
        # As on a login node, so that the routine repair is part of the cost.
        output=$(setpriv --reuid=65534 --regid=65534 --clear-groups env "OPTION=$option" bash -ec "ulimit -Sl 64; $command")
        # The first round only fills the caches.
        ((round == 0)) || awk -v tag="$round $arm" '{ print tag, $0 }' <<<"$output"
    done
done
