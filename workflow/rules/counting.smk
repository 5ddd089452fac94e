from hydroxa.pipeline.count_plan import NEVER_MATCHING_PATTERN


rule count:
    input:
        files=lambda wildcards: plan.list_source_paths(wildcards.library),
        fasta=plan.reference_paths,
    output:
        temp(paths.NEW_COUNTS),
    log:
        "logs/count/{library}.log",
    benchmark:
        "logs/benchmarks/count/{library}.tsv"
    conda:
        CONDA_ENVIRONMENT
    threads: lambda wildcards: plan.get_count_thread_count(wildcards.library)
    resources:
        mem_mb=(
            make_resource_function(900, 700, measure_gigabytes("fasta"))
            if "reference" in settings
            else make_resource_function(700, 1800, measure_gigabytes("files", max_gigabytes=1.8))
        ),
        runtime=make_resource_function(10, 2, measure_gigabytes("files")),
    params:
        request=lambda wildcards: plan.serialize_count_request(wildcards.library),
        library_path=lambda wildcards: paths.COUNTS.format(library=wildcards.library),
        python=sys.executable,
    shell:
        "printf %s {params.request:q} | {params.python:q} -P -m hydroxa.pipeline.count_job"
        " {log:q} {output:q} {threads} {params.library_path:q}"


# The counts themselves are in the store, so this output can be replaced without loss.
rule link_counts:
    input:
        get_new_counts,
    output:
        paths.COUNTS,
    log:
        "logs/link_counts/{library}.log",
    wildcard_constraints:
        library=count_plan.get_outdated_pattern() if count_plan else NEVER_MATCHING_PATTERN,
    localrule: True
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(100),
        runtime=make_resource_function(5),
    params:
        source=lambda wildcards, input: input[0] if input else count_plan.get_stored_path(wildcards.library),
    shell:
        "(ln {params.source:q} {output:q} || cp {params.source:q} {output:q}) 2> {log:q}"


rule prepare_mask:
    input:
        mask=settings["variants"].get("mask", []),
    output:
        mask=paths.MASK,
    log:
        "logs/prepare_mask.log",
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(600, 800, measure_gigabytes("mask")),
        runtime=make_resource_function(10, 2, measure_gigabytes("mask")),
    script:
        "../scripts/prepare_mask.py"


checkpoint list_sites:
    input:
        counts=plan.count_paths,
        mask=MASK_INPUT,
    output:
        site_index=paths.SITE_INDEX,
        cohort=paths.COHORT,
    log:
        "logs/list_sites.log",
    benchmark:
        "logs/benchmarks/list_sites.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(600 + LIBRARY_COUNT),
        runtime=make_resource_function(10, 3, measure_gigabytes("counts")),
    params:
        libraries=plan.library_metadata,
        site_rules=plan.site_rules,
        mask_source=make_constant_param(settings["variants"].get("mask")),
        chunk_sites=settings["chunk_sites"],
    script:
        "../scripts/list_sites.py"


rule merge_chunk:
    input:
        site_index=paths.SITE_INDEX,
        counts=plan.count_paths,
        mask=MASK_INPUT,
    output:
        chunk=paths.CHUNK,
    log:
        "logs/merge_chunk/{chunk}.log",
    benchmark:
        "logs/benchmarks/merge_chunk/{chunk}.tsv"
    conda:
        CONDA_ENVIRONMENT
    resources:
        mem_mb=make_resource_function(700 + LIBRARY_COUNT + min(9 * LIBRARY_COUNT, 900)),
        runtime=make_resource_function(10 + LIBRARY_COUNT / 100),
    params:
        samples=make_constant_param([library["sample"] for library in plan.library_metadata]),
        site_rules=plan.site_rules,
        overlap_site_count=max(settings["regions"]["windows"]),
    script:
        "../scripts/merge_chunk.py"
