#!/bin/bash
# Prove the idle nodes of a Slurm partition at the level standard. From the clone's folder, or from a crontab:
#
#   17 4 * * *  cd /srv/gpuops && examples/cron/daily.sh gpu
#
# With the collection installed, run it or a copy from any folder, and keep your group_vars in that folder.
#
# It takes the nodes as a job, so that no other job can start on one while it is loaded. It prints only when it does not
# exit 0: with 2 a node is unfit, and with 1 the gate did not run to its end. Set these to change it:
#   GATE       the gate's playbook
#   INVENTORY  a file like examples/slurm/allocation.yml, with your group_vars beside it
#   GPUS       how many each node has
# Further arguments go to ansible-playbook.
set -euo pipefail

partition=${1:?Give the name of a partition.}
shift
log=$(mktemp)
trap 'rm -f "$log"' EXIT

# The state idle also matches nodes that are drained or powered down, and those are written differently.
nodes=$(sinfo --noheader --Node --partition="$partition" --format='%N %t' | awk '$2 == "idle" { print $1 }' | paste -sd,)
[[ $nodes ]] || exit 0

# A clone has the gate and an inventory. Elsewhere, the installed collection is used, with an inventory in this folder.
gate=playbooks/validate.yml inventory=examples/slurm/allocation.yml
if [[ ! -f $gate || ! -f $inventory ]]; then
    gate=gpuops.rocm.validate inventory=gpuops-allocation.yml
    [[ ${INVENTORY:-} || -s $inventory ]] || echo 'plugin: gpuops.rocm.slurm' >"$inventory"
fi

report=$PWD/reports/daily-$(date -u +%Y-%m-%dT%H%M%SZ)
salloc --quiet --immediate=60 --time=60 --no-kill --job-name=gpuops-daily --partition="$partition" --nodelist="$nodes" \
    --exclusive --gpus-per-node="${GPUS:-8}" \
    ansible-playbook "${GATE:-$gate}" -i "${INVENTORY:-$inventory}" \
    -e rocm_level=standard -e "rocm_report_dir='$report'" "$@" </dev/null >"$log" 2>&1 && exit 0
cat "$log"
[[ -s $report/unfit.txt ]] && exit 2
exit 1
