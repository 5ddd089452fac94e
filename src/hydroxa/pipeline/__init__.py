"""Job planning, resources, fingerprints and cleanup. The only package that depends on Snakemake's behaviour."""
