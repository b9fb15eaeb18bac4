#!/bin/bash
# timed.sh COMMAND...: run it with its output in a file. Print that if it succeeds, its microseconds, and how many causes
# it was told.
began=${EPOCHREALTIME/./}
if "$@" >timed.out 2>&1; then status=0; else status=1; fi
ended=${EPOCHREALTIME/./}
((status != 0)) || cat timed.out
echo "wall=$((ended - began)) causes=$(grep -c 'likely cause \[' timed.out)"
