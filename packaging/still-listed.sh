#!/bin/sh
# Before the plugin's file goes: says which lines of Slurm's configuration still load it.
stacks() {
    for conf in "${SLURM_CONF:-}" /etc/slurm/slurm.conf /etc/slurm-llnl/slurm.conf /etc/slurm.conf \
        /usr/local/etc/slurm.conf /opt/slurm*/etc/slurm.conf /run/slurm/conf/slurm.conf; do
        [ -n "$conf" ] || continue
        ls -d "$(dirname "$conf")"/plugstack.conf* 2>/dev/null
        sed -n 's/^[[:space:]]*PlugStackConfig[[:space:]]*=[[:space:]]*\([^[:space:]#]*\).*/\1/Ip' "$conf" 2>/dev/null
    done
}
files=$(stacks | sort -u)
if [ -z "$files" ]; then
    echo "ucx-check: found no plugstack.conf here. If Slurm has one that loads the plugin, delete that line now." >&2
    exit 0
fi
lines=$(echo "$files" | xargs -d '\n' grep -RsHnE '^[[:space:]]*(optional|required)[[:space:]]+[^[:space:]#]*spank_ucx_check[.]so')
if [ -n "$lines" ]; then
    echo "ucx-check: WARNING: the plugin is being removed, and Slurm is still told to load it:" >&2
    echo "$lines" >&2
    echo "ucx-check: Delete those lines now. Until then every srun prints an error, and with 'required' no job starts." >&2
fi
