from marl_baselines.cli import main

main()
