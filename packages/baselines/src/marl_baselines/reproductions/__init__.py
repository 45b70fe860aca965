"""Published experiments, each as one file with a function `run(study)`."""

# Listing them imports none of them.
REPRODUCTIONS = {
    "ipd": "the thesis's prisoner's dilemma, Figures 5.1 and 5.2",
    "thesis": "the thesis's foraging, Figures 5.3 to 5.9 and Tables 5.5 and 5.6",
    "exploration": "the thesis's open ideas: does coordinated exploration help?",
    "foraging-benchmark": "IQL, VDN, QMIX, IPPO and MAPPO on foraging (Papoudakis et al. 2021)",
    "soccer": "Minimax-Q against Q-learning, and three ways to plan (Littman 1994)",
    "nash-q": "Nash-Q, Friend-Q and Foe-Q on the two grid games (Hu and Wellman 2003)",
    "joint-action": "the climbing and penalty games (Claus and Boutilier 1998)",
    "wolf": "win or learn fast, against plain gradient ascent (Bowling and Veloso 2002)",
    "predator-prey": "population cycles of learning predators (Yang et al. 2017)",
    "grouping": "tigers, sheep and rabbits (Yang et al. 2017)",
    "clean-squeeze": "CLEAN against global and difference rewards (HolmesParker et al. 2014)",
    "feature-selection": "an agent for each feature (Malialis et al. 2016)",
    "mean-field-squeeze": "mean-field learners on Gaussian Squeeze (Yang et al. 2018)",
    "ising": "the phase transition, learned (Yang et al. 2018)",
    "battle": "mean-field against independent learners in MAgent2 (Yang et al. 2018)",
    "levers": "CommNet pulls different levers (Sukhbaatar et al. 2016)",
    "traffic": "CommNet at a junction (Sukhbaatar et al. 2016)",
    "switch": "DIAL and RIAL on the switch riddle (Foerster et al. 2016)",
    "combat": "BiCNet in five fights in the manner of StarCraft (Peng et al. 2017)",
}
