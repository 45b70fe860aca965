"""Compare our warehouse with `rware`, and our particles with `mpe2`. Use `nox -s parity`."""

from collections import Counter

from support.parity import compare_particles, compare_warehouse

SMALL = "x.x.x\n.....\nxg.gx\nx.gxx"
RING = "....\n.xx.\n.xx.\n..g."
SHORT = {"max_cycles": 60}
# The id's middle, options, steps, and the fraction of actions that are the scripted team's.
WAREHOUSES = [
    ("tiny-2ag", {}, 20_000, 0.8),
    ("tiny-4ag-easy", {"reward_type": "two_stage"}, 15_000, 0.8),
    ("small-4ag-hard", {"reward_type": "global", "sensor_range": 2}, 5_000, 0.9),
    ("medium-6ag", {"max_inactivity_steps": 40, "sensor_range": 0}, 5_000, 0.9),
    ("large-19ag-easy", {"sensor_range": 3}, 2_000, 0.7),
    ("tiny-19ag", {"column_height": 2, "request_queue_size": 6}, 8_000, 0.4),
    ("tiny-8ag", {"layout": SMALL, "request_queue_size": 7, **SHORT}, 15_000, 0.3),
    (
        "tiny-14ag",
        {"layout": SMALL, "request_queue_size": 4, "reward_type": "two_stage"},
        15_000,
        0,
    ),
    ("tiny-13ag", {"layout": RING, "request_queue_size": 2, **SHORT}, 15_000, 0),
    ("tiny-16ag", {"layout": RING, "request_queue_size": 3, **SHORT}, 5_000, 0),
]
# Other options for each game, which get a fifth of its steps.
PARTICLES = {
    "spread": {"N": 5, "local_ratio": 0.2},
    "speaker-listener": {"max_cycles": 60},
    "reference": {"local_ratio": 0.9},
    "adversary": {"N": 4},
    "tag": {"num_good": 2, "num_adversaries": 2, "num_obstacles": 3, "max_cycles": 40},
}

total = Counter()
for name, options, steps, scripted in WAREHOUSES:
    total += (counts := compare_warehouse(name, options, steps, scripted))
    print(f"warehouse {name}: {dict(counts)}", flush=True)
print(f"The warehouse equals rware: {dict(total)}")

for name, unusual in PARTICLES.items():
    cases = [
        (options | {"continuous_actions": continuous}, steps)
        for options, steps in [({}, 40_000), (unusual, 10_000)]
        for continuous in (False, True)
    ]
    largest = max(compare_particles(name, *case) for case in cases)
    played = sum(steps for _, steps in cases)
    print(f"{name} equals mpe2 over {played:,} steps, within {largest:.1e}", flush=True)
