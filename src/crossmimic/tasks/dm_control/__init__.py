"""The DeepMind Control Suite's tasks. Their names are known without importing it."""

from pathlib import Path

# Without lqr, whose tasks have unbounded actions and no time limit.
_DOMAINS = {
    "acrobot": "swingup swingup_sparse",
    "ball_in_cup": "catch",
    "cartpole": "balance balance_sparse swingup swingup_sparse two_poles three_poles",
    "cheetah": "run",
    "dog": "stand walk trot run fetch",
    "finger": "spin turn_easy turn_hard",
    "fish": "upright swim",
    "hopper": "stand hop",
    "humanoid": "stand walk run run_pure_state",
    "humanoid_CMU": "stand walk run",
    "manipulator": "bring_ball bring_peg insert_ball insert_peg",
    "pendulum": "swingup",
    "point_mass": "easy hard",
    "quadruped": "walk run escape fetch",
    "reacher": "easy hard",
    "stacker": "stack_2 stack_4",
    "swimmer": "swimmer6 swimmer15",
    "walker": "stand walk run",
}
NAMES = [f"{domain}-{task}" for domain, tasks in _DOMAINS.items() for task in tasks.split()]
EXPERTS = {file.stem: file for file in Path(__file__).parent.glob("*.safetensors")}
