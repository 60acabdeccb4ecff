"""The appendix's sentences on the waves, the sampling design and where the standard errors come from."""

from rasch.common.arrays import Flags
from rasch.common.errors import counted, listing
from raschdif.study.data.preparing import Prepared
from raschdif.study.design import DesignSettings

_ROLES = {"weights": "sampling weights", "counts": "frequencies", "strata": "strata", "psu": "primary sampling units"}
_REPLICATION = {
    "jk1": "the delete-one jackknife",
    "jk2": "the paired jackknife",
    "jkn": "the stratified jackknife",
    "brr": "balanced repeated replication",
    "bootstrap": "the bootstrap",
}


def n_persons(prepared: Prepared, rows: Flags) -> int:
    """The distinct persons in some rows of a panel. A row without an ID is a person by itself."""
    ids = prepared.data[str(prepared.study.design.person)][rows]
    return int(ids.nunique() + ids.isna().sum())


def design_sentences(prepared: Prepared) -> list[str]:
    labels, design, waves = prepared.study.labels, prepared.study.design, prepared.study.waves
    sentences = [f"The data file has {counted(len(prepared.data) // (len(waves.names) if waves else 1), 'row')}."]
    if waves:
        sentences.append(f"We stacked its waves ({listing(waves.levels)}), so that a person has a row for each.")
    columns = {role: column for key, role in _ROLES.items() if (column := getattr(design, key))}
    if roles := [f"{labels.get(column, column)} ({role})" for role, column in columns.items()]:
        sentences.append(f"The survey design is given by {listing(roles)}.")
    if design.psu and design.blank_psu == "person" and prepared.data[design.psu].isna().any():
        sentences.append("In strata without primary sampling units, each person is one.")
    if design.replicates:
        sentences.append(_on_replicates(design))
    if design.person:
        sentences.append(
            f"The data are a panel of {counted(n_persons(prepared, prepared.flow.rows), 'person')}. Each row has a "
            "trait value of its own, and standard errors and tests allow for the dependence between a person's rows."
        )
    return sentences


def _on_replicates(design: DesignSettings) -> str:
    fay = f", with Fay's factor {design.fay:g}" if design.fay else ""
    return (
        f"Standard errors come from {counted(len(design.replicates), 'replicate weight')} made by "
        f"{_REPLICATION[str(design.replicate_method)]}{fay}. We applied them to the estimating equations, which is "
        "to first order the same as fitting each model again under each."
    )
