"""Published experiments, each as one file with a function `run(study)`."""

# Listing them imports none of them.
REPRODUCTIONS = {
    "ipd": "the thesis's prisoner's dilemma, Figures 5.1 and 5.2",
    "thesis": "the thesis's foraging, Figures 5.3 to 5.9 and Tables 5.5 and 5.6",
    "soccer": "Minimax-Q against Q-learning, and three ways to plan (Littman 1994)",
    "nash-q": "Nash-Q, Friend-Q and Foe-Q on the two grid games (Hu and Wellman 2003)",
    "joint-action": "the climbing and penalty games (Claus and Boutilier 1998)",
    "wolf": "win or learn fast, against plain gradient ascent (Bowling and Veloso 2002)",
}
