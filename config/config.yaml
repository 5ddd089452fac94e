# Paths are relative to the project directory. docs/configuration.md describes every key.
# As shipped, this runs a small simulated cohort.

samples: config/samples.tsv # sample, then any covariates
libraries: config/libraries.tsv # sample, assay, path

# Needed for alignments, optional for count tables. This one name makes Hydroxa simulate its input.
reference: simulated/hydroxa-demo.fa

# Spike-ins, from which each library's chemistry is measured. Delete the line if there are none.
controls: config/controls.tsv

design: "~ batch + group"
contrasts: # with none, the run ends at levels
  treated: {variable: group, level: treated, reference: control}
  # ageing: {variable: age, level: 70, reference: 30}

fdr: 0.05
seed: 1

stan:
  method: hmc # hmc, advi or advi-elbo
  sites: 20 # the N strongest sites, all, 0, or a BED file

# counting: {protocol: rrbs, trim_r2_5: 2} # for every library; a column of the sheet overrides it
# variants: {mask: common_snps.vcf.gz}
# regions: {bed: promoters.bed}
# levels: {intervals: true, presence: true}
# export: [bigwig, bed, cov]
