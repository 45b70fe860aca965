"""The five particle games of Lowe et al. (2017), with the options and numbers of `mpe2`."""

from marl_arenas.core.checks import whole
from marl_arenas.particles import observe as o
from marl_arenas.particles import world as w
from marl_arenas.particles.game import Landmarks, Particles, Role

MAX_OF_A_KIND = 500


class Spread(Particles):
    """`N` agents should cover `N` landmarks without colliding.

    The reward is `local_ratio` times an agent's penalty for collisions, and the rest the team's
    penalty for the distance from each landmark to its nearest agent.
    """

    def __init__(
        self, N: int = 3, local_ratio: float = 0.5, continuous_actions: bool = False
    ) -> None:
        agents = whole("N", N, 1, MAX_OF_A_KIND)
        sees = o.VELOCITY | o.POSITION | o.LANDMARKS | o.OTHERS | o.MESSAGES  # all silent
        super().__init__(
            w.SPREAD,
            [Role("agent", agents, 0.15, sees)],
            Landmarks(agents, 0.05),
            continuous_actions,
            solid=agents,
            local_ratio=local_ratio,
        )


class SpeakerListener(Particles):
    """A speaker that cannot move sees which of three landmarks a mute listener should reach."""

    def __init__(self, continuous_actions: bool = False) -> None:
        speaker = Role("speaker", 1, 0.075, o.GOAL_COLOUR, acceleration=0.0, speaks=True)
        listener = Role("listener", 1, 0.075, o.VELOCITY | o.LANDMARKS | o.MESSAGES)
        super().__init__(
            w.SPEAKER_LISTENER,
            [speaker, listener],
            Landmarks(3, 0.04, goals=1, colour=(0.65, 0.15)),
            continuous_actions,
            words=3,
        )


class Reference(Particles):
    """Each of two agents sees which of three landmarks the other should reach, and can talk.

    The reward is `local_ratio` times minus the other's distance, and the rest the mean of both.
    """

    def __init__(self, local_ratio: float = 0.5, continuous_actions: bool = False) -> None:
        sees = o.VELOCITY | o.LANDMARKS | o.GOAL_COLOUR | o.MESSAGES
        super().__init__(
            w.REFERENCE,
            [Role("agent", 2, 0.05, sees, speaks=True)],
            Landmarks(3, 0.05, goals=2, colour=(0.75, 0.25)),
            continuous_actions,
            words=10,
            local_ratio=local_ratio,
        )


class Adversary(Particles):
    """`N` agents should reach one of `N` landmarks, and hide from an adversary which one it is."""

    def __init__(self, N: int = 2, continuous_actions: bool = False) -> None:
        agents, sees = whole("N", N, 1, MAX_OF_A_KIND), o.LANDMARKS | o.OTHERS
        super().__init__(
            w.ADVERSARY,
            [Role("adversary", 1, 0.15, sees), Role("agent", agents, 0.15, o.GOAL | sees)],
            Landmarks(agents, 0.08, goals=1),
            continuous_actions,
        )


class Tag(Particles):
    """Slow adversaries chase faster prey, the good agents, among obstacles."""

    def __init__(
        self,
        num_good: int = 1,
        num_adversaries: int = 3,
        num_obstacles: int = 2,
        continuous_actions: bool = False,
    ) -> None:
        prey = whole("num_good", num_good, 1, MAX_OF_A_KIND)
        adversaries = whole("num_adversaries", num_adversaries, 1, MAX_OF_A_KIND)
        obstacles = whole("num_obstacles", num_obstacles, 0, MAX_OF_A_KIND)
        sees = o.VELOCITY | o.POSITION | o.LANDMARKS | o.OTHERS | o.PREY_VELOCITIES
        super().__init__(
            w.TAG,
            [
                Role("adversary", adversaries, 0.075, sees, acceleration=3.0, max_speed=1.0),
                Role("agent", prey, 0.05, sees, acceleration=4.0, max_speed=1.3),
            ],
            Landmarks(obstacles, 0.2, reach=0.9),
            continuous_actions,
            solid=adversaries + prey + obstacles,
        )
