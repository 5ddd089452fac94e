# Hydroxa: from aligned bisulfite reads to 5mC and 5hmC levels and differential calls.

from snakemake.utils import min_version

from hydroxa.pipeline.snakemake_hooks import list_rules
from hydroxa.pipeline.startup import has_config_file
from hydroxa.pipeline.startup import track_results
from hydroxa.pipeline.targets import list_targets

min_version("9.27")

HOST_RULE_COUNT = len(list_rules(workflow))  # defined by a workflow that uses this one as a module

if has_config_file(config):

    configfile: "config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/setup.smk"
include: "workflow/rules/counting.smk"
include: "workflow/rules/calibration.smk"
include: "workflow/rules/levels.smk"
include: "workflow/rules/calling.smk"
include: "workflow/rules/stan.smk"
include: "workflow/rules/export.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        list_targets(plan),


if count_plan:
    track_results(workflow, rules=list_rules(workflow)[HOST_RULE_COUNT:], plan=plan, count_plan=count_plan)
