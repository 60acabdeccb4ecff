"""What a DIF screen contributes to an appendix. The screen alone decides what is flagged and what matters."""

from collections.abc import Mapping

import dif
from raschdif.document import Figure, Section, Table
from raschdif.exhibits.dif.screening.item_tables import item_tables
from raschdif.exhibits.dif.screening.mean_tables import mean_tables
from raschdif.exhibits.dif.screening.plots import screen_figures
from raschdif.exhibits.dif.screening.sentences import findings, methods, what_was_screened
from raschdif.exhibits.dif.screening.shown import ShownScreen
from raschdif.exhibits.kit.notes import gathered
from raschdif.exhibits.kit.registry import register_figures, register_tables
from raschdif.exhibits.kit.wording import Labels, for_each

_FIELDS = (
    *("verdict", "reason", "means", "pairs", "camps", "camp_means", "items", "effects", "steps", "groups", "reference"),
    *("anchors", "flagged", "matters", "method", "alpha", "tolerance", "slopes", "matching", "model", "guessing"),
    *("styles", "styles_corrected", "opposed", "given"),
)


def screen_section(screens: Mapping[str, dif.Screen], *, labels: Labels = None, name_group: bool = False) -> Section:
    """The verdict, group means and items of each of the named `screens`.

    `labels` gives names to show for columns. `name_group` puts the grouping in the names of the tables and figures, for
    an appendix with several screens of one scale.
    """
    shown = [ShownScreen(screen, name, labels, name_group) for name, screen in screens.items()]
    return Section(
        "Screening for DIF",
        [table for one in shown for table in _tables(one)],
        [figure for one in shown for figure in screen_figures(one)],
        gathered(((name, "", screen.notes) for name, screen in screens.items()), labels),
        [*map(what_was_screened, shown), *for_each({one.subject: methods(one) for one in shown})],
        {name: {field: getattr(screen, field) for field in _FIELDS} for name, screen in screens.items()},
        findings=[finding for one in shown for finding in findings(one)],
    )


def _tables(shown: ShownScreen) -> list[Table]:
    return [*mean_tables(shown), *item_tables(shown)]


@register_tables
def _screen_tables(result: dif.Screen, *, labels: Labels = None) -> list[Table]:
    return _tables(ShownScreen(result, "", labels))


@register_figures
def _screen_figures(result: dif.Screen, *, labels: Labels = None) -> list[Figure]:
    return screen_figures(ShownScreen(result, "", labels))
