"""docs/limits.md gives the limits that the code has."""

import pkgutil
import re

from surveys import ROOT


def test_each_limit_has_its_documented_value():
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    documented = {name: int(n.replace(",", "")) for n, name in re.findall(r"\| ([\d,]+) \| `([\w.]+)` \|", page)}
    assert documented == {name: pkgutil.resolve_name(name) for name in documented}
    shared = {f"rasch.limits.{name}" for name in vars(pkgutil.resolve_name("rasch.limits")) if name.startswith("MAX_")}
    assert shared <= documented.keys()
