"""From files and flags to what the estimator is given. `load.py` picks the kind of problem."""
