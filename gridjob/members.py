"""The members of the forecast, by name. Tables, views, evaluation and reports follow this list.

The models themselves are in forecasting/members, which is slow to import.
"""

MEMBERS = {
    "history": "Worst-feeder list (fault history)",
    "boosted": "Boosted trees",
    "occ": "One-class classifier",
    "gmm": "Gaussian mixtures",
}
# A view gains columns only at its end, so that is where members after the first four go.
LATER_MEMBERS = tuple(MEMBERS)[4:]
MEMBER_COLUMNS = tuple(f"p_{name}" for name in ("occ", "gmm", "history", "boosted", *LATER_MEMBERS))
