"""The six versions of the game, as the points in which they differ."""

from dataclasses import dataclass, replace


class SideOfId(int):
    """A sight that the user did not choose: an id with full sight sets it to its own side."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RuleSet:
    margin: int  # last rows and columns in which no agent starts
    cap_agents: int | None  # weakest agents whose summed level caps food; None for all of them
    cap_shortfall: int  # how far food stays under that cap, unless the game is cooperative
    observer_first: bool  # otherwise agent i always has slot i of an observation
    shuffle_bounds: bool  # level bounds are dealt out in a random order
    avoid_old_cells: bool  # agents cannot start where the last episode left them
    blocked_agents_defend: bool  # nobody can step onto an agent whose move failed
    even_sight: bool  # agents are seen as far as food is, also near the top and left edges


_THESIS = RuleSet(
    margin=1,
    cap_agents=None,
    cap_shortfall=1,
    observer_first=False,
    shuffle_bounds=False,
    avoid_old_cells=True,
    blocked_agents_defend=False,
    even_sight=False,
)
_V0 = replace(_THESIS, observer_first=True)
_V1 = replace(_V0, cap_agents=3)
_V2 = replace(_V1, margin=0)
_V3 = replace(_V2, cap_shortfall=0, shuffle_bounds=True)
_V4 = replace(_V3, avoid_old_cells=False, blocked_agents_defend=True, even_sight=True)

RULE_SETS = {"thesis": _THESIS, "v0": _V0, "v1": _V1, "v2": _V2, "v3": _V3, "v4": _V4}
