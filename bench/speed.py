"""Whole default fits beside the peers, at the same damping, stop rule and preference.

    python -m bench.speed [main | awkward | jobs] [--data FOLDER] [--only NAME] [--full]

A peer's figures are projected (~) unless --full is given: its cost a pair, measured on a sample,
times the pairs and the textbook's iterations, with the textbook's net similarity. Where the
textbook never converges, the peer is charged only for as many iterations as gpuap took.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from bench import cases
from bench.fits import PEERS, Fit, isolated, ours, pace, peer, print_table

GROUPS = {"main": cases.MAIN, "awkward": cases.AWKWARD, "jobs": cases.JOBS}


def compare(X: np.ndarray, options: dict[str, Any], arguments: Any) -> dict[str, Fit]:
    fits = {"gpuap": isolated(ours, X, options, arguments.repeats)}
    preference = fits["gpuap"].preference
    same = {"damping": 0.9, "convergence_iter": 100, **options, "preference": preference}
    same.pop("quantile", None)
    same["max_iter"] = round(100 / (1 - same["damping"]))
    for other in arguments.peers:
        if arguments.full:
            fits[other] = isolated(peer, other, X, same, preference)
            continue
        textbook = fits.get("textbook") or ours(X, {**same, "polish": False})
        if not textbook.converged:
            textbook = textbook._replace(iterations=fits["gpuap"].iterations)
        fits["textbook"] = textbook
        fits[other] = isolated(pace, other, X, same).projected(len(X), textbook)
    if arguments.defaults:
        own = {key: options[key] for key in options.keys() & {"affinity"}}
        fits["its defaults"] = isolated(peer, "scikit-learn", X, own, preference)
    fits.pop("textbook", None)
    return fits


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("group", nargs="?", choices=GROUPS, default="main")
    parser.add_argument("--data", type=Path, help="the folder of the real files")
    parser.add_argument("--only", help="one case's name")
    parser.add_argument("--full", action="store_true", help="run the peers to the end")
    parser.add_argument("--defaults", action="store_true", help="and scikit-learn at its defaults")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    rows, ratios = [], {}
    for name, case in GROUPS[arguments.group].items():
        if (case.file and not arguments.data) or arguments.only not in (None, name):
            continue
        X = case.load(arguments.data, arguments.seed)
        fits = compare(X, case.options, arguments)
        for tool, fit in fits.items():
            ratio = fit.seconds / fits["gpuap"].seconds
            ratios.setdefault(tool, []).append(ratio)
            mark = "~" if tool in PEERS and not arguments.full else ""
            figures = f"{fit.seconds:,.2f}", f"{ratio:,.0f}", f"{fit.megabytes:,.0f}"
            outcome = fit.iterations, fit.clusters, f"{fit.net:,.7g}", fit.converged
            rows.append([name, f"{len(X):,}", tool, *(mark + text for text in figures), *outcome])
    header = "Case Points Tool Seconds Ratio MB Iterations Clusters Net Converged"
    print_table(header.split(), rows)
    for tool, values in list(ratios.items())[1:]:
        mean = np.exp(np.mean(np.log(values)))
        print(
            f"Against {tool}: {mean:,.0f} times in the geometric mean, {min(values):,.0f} at least"
        )


if __name__ == "__main__":
    main()
