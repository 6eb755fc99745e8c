#!/bin/bash
# Ask for more nodes than the job needs, validate them all, and train on the fit ones. From the clone's folder:
#
#   sbatch --nodes=5 examples/slurm/train.sbatch 4 \
#       sh -c 'torchrun --nnodes="$NNODES" --node-rank="$NODE_RANK" --nproc-per-node="$SLURM_GPUS_ON_NODE" \
#                       --master-addr="$MASTER_ADDR" --master-port="$MASTER_PORT" train.py'
#
# With the collection installed, submit it or a copy from any folder, and keep your group_vars in that folder.
#
# The command runs once on each of 4 fit nodes. Set these to change the gate:
#   GATE       its playbook
#   INVENTORY  a file like allocation.yml, with your group_vars beside it
#   LEVEL      quick, or standard, which also needs ROCm or PyTorch
#
#SBATCH --job-name=train
#SBATCH --nodes=5
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=8
#SBATCH --exclusive
# A spare that dies must not end the job.
#SBATCH --no-kill
set -euo pipefail

needed=${1:-}
if [[ ! $needed =~ ^[1-9][0-9]*$ || $# -lt 2 ]] || ((needed > SLURM_JOB_NUM_NODES)); then
    echo "Give the number of nodes to train on, at most the $SLURM_JOB_NUM_NODES of this job, and then the command." >&2
    exit 2
fi
shift

# A clone has the gate and an inventory. Elsewhere, the installed collection is used, with an inventory in this folder.
gate=playbooks/validate.yml inventory=examples/slurm/allocation.yml
if [[ ! -f $gate || ! -f $inventory ]]; then
    gate=gpuops.rocm.validate inventory=gpuops-allocation.yml
    [[ ${INVENTORY:-} || -s $inventory ]] || echo 'plugin: gpuops.rocm.slurm' >"$inventory"
fi

report=$PWD/reports/job-$SLURM_JOB_ID
rm -f "$report/fit.txt" # a requeued job keeps its number

# The gate exits with 2 if any node is unfit. That is what the spares are for, so fit.txt decides.
ansible-playbook "${GATE:-$gate}" -i "${INVENTORY:-$inventory}" \
    -e "rocm_level=${LEVEL:-standard}" -e "rocm_report_dir='$report'" </dev/null || true
if [[ ! -f $report/fit.txt ]]; then
    echo "The gate did not finish, so nothing was started. See its error above." >&2
    exit 1
fi
mapfile -t fit <"$report/fit.txt"
if ((${#fit[@]} < needed)); then
    echo "Fit nodes: ${#fit[@]}, and $needed are needed. See $report/report.html" >&2
    exit 1
fi

nodes=$(IFS=, && echo "${fit[*]:0:needed}")
echo "Training on $nodes"
export NNODES=$needed MASTER_PORT=${MASTER_PORT:-29500}
# shellcheck disable=SC2016
srun --nodes="$needed" --ntasks="$needed" --nodelist="$nodes" --whole --kill-on-bad-exit=1 \
    /bin/sh -c 'export NODE_RANK=$SLURM_PROCID MASTER_ADDR="$(scontrol show hostnames "$SLURM_STEP_NODELIST" | head -n 1)"
                exec "$@"' sh "$@"
