from hydroxa.pipeline.stan_toolchain import PROGRAMS
from hydroxa.pipeline.stan_toolchain import get_source_path
from hydroxa.runtime.installation import compute_digest


# Runs on the submit host, because it may need the network. After the first run, it copies from the user's cache.
rule compile_stan:
    output:
        **{program: paths.STAN_PROGRAM.format(program=program) for program in PROGRAMS},
    log:
        "logs/compile_stan.log",
    localrule: True
    conda:
        "../../envs/cmdstan.yaml"
    threads: 2
    resources:
        mem_mb=make_resource_function(3800),
        runtime=make_resource_function(20),
    params:
        source_digest=compute_digest(get_source_path(program).read_bytes() for program in PROGRAMS),
    script:
        "../scripts/compile_stan.py"


if settings.get("reference") == paths.DEMO_REFERENCE:

    rule simulate_demo:
        output:
            reference=paths.DEMO_REFERENCE,
            truth=paths.DEMO_TRUTH,
            alignments=paths.DEMO_ALIGNMENTS,
        log:
            "logs/simulate_demo.log",
        localrule: True
        conda:
            CONDA_ENVIRONMENT
        resources:
            mem_mb=make_resource_function(800),
            runtime=make_resource_function(5),
        script:
            "../scripts/simulate_demo.py"
