# Snakemake applies this profile to every run.
# Resume a killed run without asking.
rerun-incomplete: true
# The default scheduler solves an integer program over all pending jobs at each step, which is slow in a large cohort.
scheduler: greedy
scheduler-subsample: 500
