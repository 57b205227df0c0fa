"""Write the tutorial's export: simulated outages, saved as an outage management system might.

python examples/make_outage_export.py
"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from gridjob import simulation

ZONE = ZoneInfo("Europe/Dublin")
HEADER = ["Ticket No", "Circuit", "Date Off", "Time Off", "Date On", "Time On", "Outage Type"]
HEADER += ["Cause", "Cust. Affected", "Lost MWh", "Remarks"]
REMARKS = ("near pole {}", "fuse {} replaced; checked", "crew at Óstán, gate {}")


def outages(draw: random.Random) -> list[tuple]:
    grid = simulation.simulate(150, date(2023, 1, 1), date(2025, 12, 31))
    found = []
    columns = ("occurred_at", "restored_at", "feeder_id", "cause", "customers_out")
    for off, on, feeder, cause, customers in grid.faults.select(columns).rows():
        kind = "Planned Work" if cause == "planned" else "Unplanned"
        cause = "Network upgrade" if cause == "planned" else cause.capitalize()
        if on and draw.random() < 0.05:  # most customers are switched back early
            found.append((off, off + (on - off) / 2, feeder, kind, cause, customers * 3 // 4))
            customers -= customers * 3 // 4
        found.append((off, on, feeder, kind, cause, customers))
    trips = grid.alarms.filter(kind="overcurrent").select("occurred_at", "feeder_id").rows()
    for off, feeder in draw.sample(trips, 400):
        on = off + timedelta(minutes=draw.randint(0, 3))
        found.append((off, on, feeder, "Unplanned", "Reclose", draw.randint(50, 2000)))
    return sorted(found, key=lambda outage: outage[0])


def main() -> None:
    draw = random.Random(0)
    rows = []
    for off, on, feeder, kind, cause, customers in outages(draw):
        times = [
            f"{at.astimezone(ZONE):{form}}" if at else ""
            for at in (off, on)
            for form in ("%d/%m/%Y", "%H:%M")
        ]
        lost = f"{customers * (on - off) / timedelta(hours=1000):.2f}" if on else ""
        remark = draw.choice(REMARKS).format(draw.randint(1, 999)) if draw.random() < 0.1 else ""
        ticket = 40_000 + 7 * len(rows) + draw.randint(0, 6)
        rows.append(
            [ticket, feeder, *times, kind, cause, customers, lost.replace(".", ","), remark]
        )
    rows[200][1] = ""
    rows[500][2] = "31/06/2024"
    total = ["Total", *[""] * 7, sum(row[8] for row in rows), "", ""]
    path = Path(__file__).with_name("outage_export_2025.csv")
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        title = [["Outage register (simulated)"], ["Period: 01/01/2023 - 31/12/2025"], []]
        csv.writer(file, delimiter=";").writerows([*title, HEADER, *rows, [], total])


if __name__ == "__main__":
    main()
