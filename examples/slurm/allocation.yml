---
# Inside salloc or sbatch: the job's nodes, reached through srun. Outside: every node, over SSH.
# Put expectations and waivers in group_vars/gpu_nodes.yml beside this file.
plugin: gpuops.rocm.slurm
