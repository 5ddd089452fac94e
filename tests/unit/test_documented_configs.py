"""Every formula and config fragment in docs/ and in the bundled config is valid."""

import gzip
import re
from pathlib import Path

import pytest
import yaml
from example_projects import AGES, GROUPS, compute_project_weights, load_cohort
from helpers import ROOT

pytestmark = pytest.mark.usefixtures("working_directory")

BUNDLED_CONFIG = (ROOT / "config/config.yaml").read_text()
DOCUMENTATION = "\n".join([*(path.read_text() for path in sorted((ROOT / "docs").glob("*.md"))), BUNDLED_CONFIG])
# Every covariate that the documentation uses.
COLUMNS = {
    "group": GROUPS * 2,
    "sex": list("ffmm") * 6,
    "age": [*AGES, *(age + 0.5 for age in AGES[::-1])],
    "patient": [index // 2 for index in range(24)],
    "batch": list("aaabbb") * 4,
    "condition": [1, 2, 3] * 8,
    "dose": [0, 0, 0, 1, 1, 1, 2, 2] * 3,
}


def list_formulas():
    return sorted(set(re.findall(r"[`\"](~ [^`\"]+)[`\"]", DOCUMENTATION)))


def list_config_fragments():
    code_blocks = re.findall(r"^```yaml\n(.*?)^```", DOCUMENTATION, re.MULTILINE | re.DOTALL)
    inline_keys = re.findall(r"`((?:export|stan|priors|strands|covariates|contigs|counting): [^`]+)`", DOCUMENTATION)
    assays = [f"assays: {{{text}}}" for text in re.findall(r"`(\w+: \{ideal[^`]+)`", DOCUMENTATION)]
    commented_keys = re.findall(r"^# (\w+: [{\[][^#\n]+)", BUNDLED_CONFIG, re.MULTILINE)
    return [*code_blocks, *inline_keys, *assays, *commented_keys]


@pytest.mark.parametrize("formula", list_formulas())
def test_documented_formula_is_valid(formula):
    assert sum(compute_project_weights(load_cohort(COLUMNS, design=formula)).values()) >= 1


@pytest.mark.parametrize("fragment", list_config_fragments())
def test_documented_config_is_valid(fragment):
    config = yaml.safe_load(fragment)
    Path("promoters.bed").write_text("chr1\t0\t500\n")
    Path("common_snps.vcf.gz").write_bytes(gzip.compress(b"#CHROM\nchr1\t5\t.\tC\tT\n"))
    project = load_cohort(COLUMNS, **{"design": "~ group * sex + bs(age, df=3)"} | config)
    assert project.config.keys() >= config.keys()
