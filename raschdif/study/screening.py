"""`[screen]`: the search for DIF where nobody knows the anchors."""

from collections.abc import Mapping

import dif
from raschdif import exhibits
from raschdif.study.base import Context
from raschdif.study.findings import Findings
from raschdif.study.preparing import Prepared
from raschdif.study.selecting import Selection, blamed_on


def analyse(prepared: Prepared, samples: Mapping[str, Selection], context: Context, found: Findings) -> None:
    keys = prepared.study.screen
    assert keys is not None
    screens = {}
    for name, sample in samples.items():
        with blamed_on(f"[screen], {name}"):
            screens[name] = dif.screen(sample.data, sample.items, group=keys.group, **sample.options)
    found.sections.append(exhibits.screen_section(screens, labels=context.labels))
