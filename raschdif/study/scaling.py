"""`[rasch]`: the conditional fits of a study, with their diagnostics and person estimates."""

from collections.abc import Mapping

import rasch
from raschdif import exhibits
from raschdif.study.base import Context
from raschdif.study.findings import Findings
from raschdif.study.preparing import Prepared
from raschdif.study.selecting import Selection, blamed_on


def analyse(prepared: Prepared, samples: Mapping[str, Selection], context: Context, found: Findings) -> None:
    keys = prepared.study.rasch
    assert keys is not None
    diagnose = keys.diagnostics or bool(keys.split_by)
    pooled: dict[str, rasch.Fit] = {}
    grouped: dict[str, rasch.GroupFits] = {}
    for name, sample in samples.items():
        with blamed_on(f"[rasch], {name}"):
            if keys.by:
                progress = context.progress(f"Rasch fits, {name}")
                grouped[name] = rasch.fit_groups(
                    sample.data, sample.items, by=keys.by, progress=progress, **sample.options
                )
            if diagnose or keys.persons or not keys.by:
                pooled[name] = rasch.fit(sample.data, sample.items, **sample.options)
            if keys.persons:  # from the fit to all groups at once, which puts them on one scale
                estimates = pooled[name].persons(keys.persons).join(pooled[name].person_fit())
                found.add_persons(f"rasch {name}", estimates, sample, prepared.study.data.id)

    r1c = {
        "seed": context.seed,
        **keys.model_dump(include={"score_groups", "p_value", "replications"}, exclude_none=True),
    }
    with blamed_on("[rasch]"):
        found.sections.append(
            exhibits.rasch_section(grouped or pooled, r1c=r1c, labels=context.labels, number=keys.number)
        )
        if diagnose:
            splits = {name: {c: sample.data[c] for c in (*keys.by, *keys.split_by)} for name, sample in samples.items()}
            found.sections.append(exhibits.diagnostics_section(pooled, splits=splits, labels=context.labels))
