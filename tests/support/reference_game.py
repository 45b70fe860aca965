"""An oracle: the rules again, in the plainest Python, on NumPy's own `Generator` methods."""

from collections import Counter

import numpy as np

MOVES = {1: (-1, 0), 2: (1, 0), 3: (0, -1), 4: (0, 1)}
LOAD = 5


def beside(a, b):
    return abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1


class ReferenceGame:
    def __init__(self, seed, *, rules, players, field_size, max_num_food, sight, force_coop):
        self.rng = np.random.default_rng(seed)
        self.age = ["thesis", "v0", "v1", "v2", "v3", "v4"].index(rules) - 1  # v0 is 0
        self.n, self.size, self.slots = players, field_size, max_num_food
        self.sight, self.coop = sight, force_coop
        self.cells = [None] * players

    def reset(self):
        rows, cols = self.size
        margin = int(self.age <= 1)
        if self.age == 4:
            self.cells = [None] * self.n
        if self.age >= 3:
            self.rng.permutation(self.n)
        self.levels = []
        for agent in range(self.n):
            cell = self.draw_cell(0, rows - margin, cols - margin)
            while cell in self.cells:
                cell = self.draw_cell(0, rows - margin, cols - margin)
            self.cells[agent] = cell
            self.levels.append(int(self.rng.integers(1, 3)))
        cap = sum(self.levels if self.age <= 0 else sorted(self.levels)[:3])
        top = cap if self.coop or self.age >= 3 else max(1, cap - 1)
        if self.age >= 3:
            self.rng.permutation(self.slots)
        self.foods = {}
        for _ in range(1000):
            if len(self.foods) == self.slots:
                break
            row, col = self.draw_cell(1, rows - 1, cols - 1)
            clear = all(abs(row - r) + abs(col - c) > 2 for r, c in self.foods)
            if clear and (row, col) not in self.cells:
                self.foods[row, col] = top if self.coop else int(self.rng.integers(1, top + 1))
        self.total, self.steps = sum(self.foods.values()), 0
        return self.observations()

    def draw_cell(self, low, rows, cols):
        return int(self.rng.integers(low, rows)), int(self.rng.integers(low, cols))

    def step(self, actions):
        wanted = [
            self.target(cell, action) for cell, action in zip(self.cells, actions, strict=True)
        ]
        while True:
            claims = Counter(wanted)
            ends = [w if claims[w] == 1 else c for w, c in zip(wanted, self.cells, strict=True)]
            if self.age < 4 or ends == wanted:
                break
            wanted = ends
        self.cells = ends
        rewards = [0.0] * self.n
        for food, weight in list(self.foods.items()):
            group = [i for i in range(self.n) if actions[i] == LOAD and beside(self.cells[i], food)]
            strength = sum(self.levels[i] for i in group)
            if strength >= weight:
                del self.foods[food]
                for i in group:
                    rewards[i] = self.levels[i] * weight / (strength * self.total)
        self.steps += 1
        return self.observations(), rewards, not self.foods, bool(self.foods) and self.steps >= 50

    def target(self, cell, action):
        down, right = MOVES.get(action, (0, 0))
        row, col = cell[0] + down, cell[1] + right
        on_board = 0 <= row < self.size[0] and 0 <= col < self.size[1]
        return (row, col) if on_board and (row, col) not in self.foods else cell

    def observations(self):
        return [self.observation(agent) for agent in range(self.n)]

    def observation(self, observer):
        (row, col), s, unused = self.cells[observer], self.sight, [-1, -1, 0]
        top, left = max(0, row - s), max(0, col - s)

        def near(cell):
            return abs(cell[0] - row) <= s and abs(cell[1] - col) <= s

        def slot(agent):
            r, c = self.cells[agent]
            shifted = 0 <= r - top <= 2 * s and 0 <= c - left <= 2 * s
            seen = near((r, c)) if self.age == 4 else shifted
            return [r - top, c - left, self.levels[agent]] if seen else None

        foods = [[r - top, c - left, f] for (r, c), f in sorted(self.foods.items()) if near((r, c))]
        if self.age < 0:
            agents = [slot(agent) or unused for agent in range(self.n)]
        else:
            order = sorted(range(self.n), key=lambda agent: agent != observer)
            agents = [slot(agent) for agent in order if slot(agent)]
        slots = foods + [unused] * (self.slots - len(foods)) + agents
        return np.ravel(slots + [unused] * (self.n - len(agents))).tolist()
