#!/bin/sh
# Before the plugin's file goes: says which lines of Slurm's configuration still load it.
conf=$(dirname "${SLURM_CONF:-/etc/slurm/slurm.conf}")
lines=$(grep -RsHnE '^[[:space:]]*(optional|required)[[:space:]]+[^[:space:]#]*spank_ucx_check[.]so' \
    "$conf"/plugstack.conf* /run/slurm/conf/plugstack.conf*)
if [ -n "$lines" ]; then
    echo "ucx-check: WARNING: the plugin is being removed, and Slurm is still told to load it:" >&2
    echo "$lines" >&2
    echo "ucx-check: Delete those lines now. Until then every srun prints an error, and with 'required' no job starts." >&2
fi
