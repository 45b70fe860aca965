"""What training would make of this processor."""

from timing import answer

from marl_baselines import MaddpgConfig
from marl_baselines.training.hardware import local_hardware

answer(bfloat16=local_hardware(MaddpgConfig(env="", device="cpu")).cpu_bfloat16)
