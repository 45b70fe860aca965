"""Published experiments, each as one file with a function `run(study)`."""

# Listing them imports none of them.
REPRODUCTIONS = {
    "ipd": "the thesis's prisoner's dilemma, Figures 5.1 and 5.2",
    "thesis": "the thesis's foraging, Figures 5.3 to 5.9 and Tables 5.5 and 5.6",
}
