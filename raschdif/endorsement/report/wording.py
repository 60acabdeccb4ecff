"""Words that the tables, plots and methods paragraph share."""

from raschdif.endorsement.inference.correlations import Correlations
from raschdif.exhibits.kit.wording import Labels, coefficient_label, label

TITLE = "Endorsement experiment"
SUPPORT_AXIS = "Support (SDs of the ideal points)"
MODEL_NAMES = {"division": "Division model", "covariates": "Division model with covariates", "basic": "Basic model"}


def term_label(term: str, labels: Labels) -> str:
    """A covariate's term, such as "education[3]", by its own label or else by its column's."""
    return label(term, labels) if term in (labels or ()) else coefficient_label(term, labels, owned=False)


def variable_names(result: Correlations, labels: Labels) -> dict[str, str]:
    outside = label(result.outside or "", labels)
    return {"support": "Support", "ideal_point": "Ideal point", "probit": "Ordered probit", "outside": outside}
