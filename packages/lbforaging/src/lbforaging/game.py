"""A game: the options that every interface takes, checked and put in the kernels' terms."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from lbforaging.checks import Levels, OptionError, finite, flag, levels, whole
from lbforaging.kernels.board import COUNTS, Board, Rules, Spawning
from lbforaging.kernels.observe import LAYERS, SLOT
from lbforaging.rulesets import RULE_SETS, SideOfId

RENDER_MODES = ("human", "rgb_array", "ansi")
RENDER_FPS = 5

MAX_SIDE = 256
MAX_AGENTS = 2048
MAX_FOODS = 2048
MAX_STEPS = 2**31 - 1
MAX_OBSERVED = 2**28  # numbers in the observations of one step: 1 GiB


class Game:
    """The options of level-based foraging. All bounds include both ends.

    Args:
        players: Number of agents.
        min_player_level: One level, or one per agent. So is `max_player_level`.
        min_food_level: One level, or one per food. So is `max_food_level`, where None derives
            the cap from the agents' levels.
        field_size: Rows and columns.
        max_num_food: Foods to place; a crowded board gets fewer. `max_food` is another name.
        sight: Cells that an agent sees in each direction. None shows the whole board.
        max_episode_steps: The time limit. `max_cycles` is another name, and takes precedence.
        force_coop: Give every food the highest level allowed.
        normalize_reward: Scale rewards so that a cleared board pays 1 in total.
        grid_observation: Observe [3, 2 sight + 1, 2 sight + 1] grids instead of vectors.
        observe_agent_levels: Show agents' levels.
        penalty: What each agent in a failed load pays.
        render_mode: None, "rgb_array", "ansi" or "human".
        rules: "thesis", or "v0" to "v4".
        shared_reward: Pay every agent the team's sum.
        terminate_on_timeout: Report the time limit as `terminated` instead of `truncated`.
        action_masks: Put each agent's valid actions into `info["action_mask"]`.
    """

    def __init__(
        self,
        players: int = 2,
        min_player_level: Levels = 1,
        max_player_level: Levels = 2,
        min_food_level: Levels = 1,
        max_food_level: Levels | None = None,
        field_size: Sequence[int] = (8, 8),
        max_num_food: int = 2,
        sight: int | None = None,
        max_episode_steps: int = 50,
        force_coop: bool = False,
        normalize_reward: bool = True,
        grid_observation: bool = False,
        observe_agent_levels: bool = True,
        penalty: float = 0.0,
        render_mode: str | None = None,
        *,
        rules: str = "v4",
        shared_reward: bool = False,
        terminate_on_timeout: bool = False,
        action_masks: bool = False,
        max_cycles: int | None = None,
        max_food: int | None = None,
    ) -> None:
        if not isinstance(rules, str) or rules not in RULE_SETS:
            raise OptionError(f"rules must be one of {', '.join(RULE_SETS)}, got {rules!r}")
        if np.asarray(field_size, object).shape != (2,):
            raise OptionError(f"field_size must be (rows, cols), got {field_size!r}")
        if render_mode is not None and str(render_mode) not in RENDER_MODES:
            raise OptionError(f"render_mode must be one of {RENDER_MODES}, got {render_mode!r}")
        version = RULE_SETS[rules]
        rows, cols = (whole("each side of field_size", side, 3, MAX_SIDE) for side in field_size)
        agents = whole("players", players, 1, MAX_AGENTS)
        named = ("max_num_food", max_num_food) if max_food is None else ("max_food", max_food)
        foods = whole(*named, 1, MAX_FOODS)
        if max_cycles is not None:
            max_episode_steps = whole("max_cycles", max_cycles, 1, MAX_STEPS)

        self.version = rules
        self.render_mode = render_mode
        self.action_masks = flag("action_masks", action_masks)
        self.rules = Rules(
            rows=rows,
            cols=cols,
            agents=agents,
            food_slots=foods,
            sight=max(rows, cols) if sight is None else whole("sight", sight, 0, MAX_STEPS // 4),
            max_steps=whole("max_episode_steps", max_episode_steps, 1, MAX_STEPS),
            penalty=finite("penalty", penalty),
            normalize_reward=flag("normalize_reward", normalize_reward),
            shared_reward=flag("shared_reward", shared_reward),
            terminate_on_timeout=flag("terminate_on_timeout", terminate_on_timeout),
            grid_observation=flag("grid_observation", grid_observation),
            observe_agent_levels=flag("observe_agent_levels", observe_agent_levels),
            observer_first=version.observer_first,
            blocked_agents_defend=version.blocked_agents_defend,
            even_sight=version.even_sight,
        )
        self.spawning = Spawning(
            agent_low=levels("min_player_level", min_player_level, agents),
            agent_high=levels("max_player_level", max_player_level, agents),
            food_low=levels("min_food_level", min_food_level, foods),
            food_high=np.zeros(foods, np.int64)
            if max_food_level is None
            else levels("max_food_level", max_food_level, foods),
            force_coop=flag("force_coop", force_coop),
            margin=version.margin,
            cap_agents=min(agents, version.cap_agents or agents),
            cap_shortfall=version.cap_shortfall,
            shuffle_bounds=version.shuffle_bounds,
            avoid_old_cells=version.avoid_old_cells,
        )
        self._check_feasible()
        if isinstance(sight, SideOfId) and sight < max(rows, cols) - 1:
            warnings.warn(
                f"the id's sight={sight} hides part of field_size={rows, cols}; "
                f"pass sight={max(rows, cols)} to show the whole board, or sight={sight}",
                stacklevel=2,
            )

    def declarations(self) -> dict[str, Any]:
        """Return what every interface tells learners in its `metadata`."""
        rules = self.rules
        low = -math.inf if rules.penalty > 0 else 0.0
        high = 1.0 if rules.normalize_reward and rules.penalty >= 0 else math.inf
        ranges = {"return": [low, high], "return_agent": [low, high]}
        return {"shared_reward": rules.shared_reward, "seed_bits": 64, "ranges": ranges}

    def _check_feasible(self) -> None:
        rules, spawning = self.rules, self.spawning
        cells = (rules.rows - spawning.margin) * (rules.cols - spawning.margin)
        if rules.agents > cells:
            raise OptionError(f"players={rules.agents} is more than the {cells} starting cells")
        _check_order("player", spawning.agent_low, spawning.agent_high)
        if spawning.food_high.any():
            _check_order("food", spawning.food_low, spawning.food_high)
        elif not spawning.force_coop:
            cap = max(1, self._derived_cap(spawning.agent_low) - spawning.cap_shortfall)
            if spawning.food_low.max() > cap:
                raise OptionError(
                    f"min_food_level={spawning.food_low.max()} is above {cap}, the cap on food "
                    "when every agent has its lowest level; lower it or set max_food_level"
                )
        if (observed := rules.agents * math.prod(self.obs_shape)) > MAX_OBSERVED:
            raise OptionError(
                f"sight={rules.sight} with players={rules.agents} makes observations of "
                f"{observed:,} numbers a step; the limit is {MAX_OBSERVED:,}"
            )

    def _derived_cap(self, agent_levels: NDArray[np.int64]) -> int:
        return int(np.sort(agent_levels)[: self.spawning.cap_agents].sum())

    @property
    def top_agent_level(self) -> int:
        return int(self.spawning.agent_high.max())

    @property
    def top_food_level(self) -> int:
        return int(self.spawning.food_high.max()) or self._derived_cap(self.spawning.agent_high)

    @property
    def obs_shape(self) -> tuple[int, ...]:
        """The shape of one agent's observation."""
        rules = self.rules
        if rules.grid_observation:
            return LAYERS, 2 * rules.sight + 1, 2 * rules.sight + 1
        return (SLOT * rules.food_slots + (2 + rules.observe_agent_levels) * rules.agents,)

    def observation_space(self) -> Box:
        """Return the space of one agent's observation."""
        rules = self.rules
        if rules.grid_observation:
            agent_top = self.top_agent_level if rules.observe_agent_levels else 1
            tops = np.array([agent_top, self.top_food_level, 1], np.float32)
            return Box(0.0, np.broadcast_to(tops[:, None, None], self.obs_shape).copy())
        return self._vector_space(2 + rules.observe_agent_levels)

    def state_space(self) -> Box:
        """Return the space of the global state: all foods, then all agents in index order."""
        return self._vector_space(SLOT)

    def _vector_space(self, width: int) -> Box:
        rules = self.rules
        corner = [rules.rows - 1, rules.cols - 1]
        low = [-1, -1, 0] * rules.food_slots + [-1, -1, 0][:width] * rules.agents
        high = [*corner, self.top_food_level] * rules.food_slots
        high += [*corner, self.top_agent_level][:width] * rules.agents
        return Box(np.array(low, np.float32), np.array(high, np.float32))

    def set_time_limit(self, steps: int) -> None:
        self.rules = self.rules._replace(max_steps=whole("max_cycles", steps, 1, MAX_STEPS))

    def empty_board(self, *batch: int) -> Board:
        """Return the arrays of one board, or of a batch with these leading axes."""
        sizes = [COUNTS] + [self.rules.agents] * 3 + [self.rules.food_slots] * 3
        return Board(*(np.zeros((*batch, size), np.int32) for size in sizes))

    def scratch(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return the `notes` and `claims` that one thread needs to run the kernels."""
        rules = self.rules
        notes = np.zeros(max(rules.agents, rules.food_slots), np.int32)
        return notes, np.zeros(rules.rows * rules.cols, np.int32)


def _check_order(kind: str, low: NDArray[np.int64], high: NDArray[np.int64]) -> None:
    if (low > high).any():
        raise OptionError(
            f"min_{kind}_level={low.tolist()} is above max_{kind}_level={high.tolist()}"
        )
