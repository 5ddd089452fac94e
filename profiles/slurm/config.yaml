# hydroxa run --profile slurm
# Copy this directory to set your site's account and partition, then pass the copy's path.
executor: slurm
jobs: 200
local-cores: 2
retries: 2 # each retry doubles a job's memory and runtime
latency-wait: 60
keep-going: true
rerun-incomplete: true
# default-resources:
#   slurm_account: my_lab
#   slurm_partition: normal
