"""`lbforaging-play`: foraging for a person at the keyboard."""

import argparse
import time
from collections.abc import Sequence

from lbforaging.foraging.environment import Action, ForagingEnv
from lbforaging.layout import agent_names
from lbforaging.registration import options_of

KEYS = """\
Arrows  move the selected agent        Tab  select the next agent
L       load                           R    start a new episode
K       load, and keep on loading      D    print each step, or stop that
Space   wait                           H    print these keys
Esc     quit"""

ACTION_KEYS = {
    "UP": Action.NORTH,
    "DOWN": Action.SOUTH,
    "LEFT": Action.WEST,
    "RIGHT": Action.EAST,
    "L": Action.LOAD,
    "K": Action.LOAD,
    "SPACE": Action.NONE,
}
REDRAW_SECONDS = 1 / 30


class Controls:
    """Turns keys into steps. Agents that are not selected wait, or keep loading."""

    def __init__(self, env: ForagingEnv, display_info: bool = False) -> None:
        self.env, self.display_info = env, display_info
        self.selected = 0
        self.loading: set[int] = set()

    def press(self, key: str) -> None:
        if key in ACTION_KEYS:
            self._step(key)
        elif key == "TAB":
            self.selected = (self.selected + 1) % self.env.n_agents
        elif key == "R":
            self._restart()
        elif key == "D":
            self.display_info = not self.display_info
        elif key == "H":
            print(KEYS)

    def status(self) -> str:
        name, score = agent_names(self.env.n_agents)[self.selected], self._return()
        return f"Agent {name}, step {self.env.current_step}, return {score:.2f}"

    def _return(self) -> float:
        return sum(player.score for player in self.env.players)

    def _step(self, key: str) -> None:
        self.loading.discard(self.selected)
        if key == "K":
            self.loading.add(self.selected)
        agents = range(self.env.n_agents)
        actions = [Action.LOAD if agent in self.loading else Action.NONE for agent in agents]
        actions[self.selected] = ACTION_KEYS[key]
        _, rewards, terminated, truncated, _ = self.env.step(actions)
        if self.display_info:
            played = " ".join(action.name for action in actions)
            print(f"Step {self.env.current_step}: {played}, rewards {rewards}")
        if terminated or truncated:
            ending = "Board cleared" if terminated else "Out of time"
            print(f"{ending} after {self.env.current_step} steps, return {self._return():.2f}")
            self._restart()

    def _restart(self) -> None:
        self.env.reset()
        self.loading.clear()


def play(controls: Controls) -> None:
    """Show the board and take keys until the window is closed, which Esc does too."""
    env = controls.env
    env.render()
    from pyglet.window.key import symbol_string  # only once a display is known to exist

    viewer = env.viewer
    assert viewer is not None
    assert viewer.window is not None
    window = viewer.window
    window.push_handlers(on_key_press=lambda key, _: controls.press(symbol_string(key)))
    print(KEYS)
    while viewer.isopen:
        viewer.selected = controls.selected
        window.set_caption(controls.status())
        env.render()
        time.sleep(REDRAW_SECONDS)


def main(args: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="lbforaging-play",
        description="Play level-based foraging with the keyboard.",
        epilog=KEYS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--env", default="Foraging-8x8-2p-2f-v3", help="an id (%(default)s)")
    parser.add_argument("--max_steps", type=int, default=50, help="time limit (%(default)s)")
    parser.add_argument("--display_info", action="store_true", help="print each step")
    parser.add_argument("--seed", type=int, help="deal the same boards again")
    given = parser.parse_args(args)
    try:
        env = ForagingEnv(**options_of(given.env), max_cycles=given.max_steps)
        env.reset(seed=given.seed)
        play(Controls(env, given.display_info))
    except (ValueError, RuntimeError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    except KeyboardInterrupt:
        parser.exit(130)


if __name__ == "__main__":
    main()
