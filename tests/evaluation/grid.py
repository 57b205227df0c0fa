"""A small grid with known probabilities, published as the job would publish it."""

import copy
from datetime import timedelta

import numpy as np
import polars as pl
from psycopg import sql

from gridjob.runtime.attempts import attempt
from gridjob.runtime.job import Job
from gridjob.settings import Settings
from gridjob.steps.evaluate import evaluate
from gridjob.store import runs
from gridjob.store.forecasts import SlotResult, publish
from gridjob.store.frames import write_frame
from gridjob.store.models import PlainModel, TrainedModel, save_model
from tests.conftest import query
from tests.records import day


class Grid:
    def __init__(self, database, feeders=60, days=120, rate=0.02, horizons=(7, 30), **settings):
        self.database = database
        self.settings = Settings(forecast={"horizons_days": horizons}, **settings)
        random = np.random.default_rng(0)
        self.ids = np.array([f"{number:03}" for number in range(feeders)])
        self.rates = rate * random.lognormal(-0.5, 1, feeders)
        self.feeders = pl.DataFrame(
            {
                "feeder_id": self.ids,
                "district": random.choice(["North", 'O\'Hare, "East"'], feeders),
                "insulation": random.choice(["paper", "xlpe", "bare"], feeders),
            }
        )
        owners = np.repeat(self.ids, random.poisson(self.rates * (days + 30)))
        times = [day(at) for at in random.uniform(-30, days, len(owners))]
        query(database, "ALTER TABLE grid.feeder ADD insulation text")
        with database.transaction() as connection:
            write_frame(connection, sql.Identifier("grid", "feeder"), self.feeders)
            faults = pl.DataFrame({"feeder_id": owners, "occurred_at": times})
            write_frame(connection, sql.Identifier("grid", "fault"), faults)

    def on(self, database):
        """The same grid, in a copy of its database."""
        twin = copy.copy(self)
        twin.database = database
        return twin

    @property
    def job(self):
        return Job(self.database, self.settings)

    def forecasts(self, number, seed=0):
        random = np.random.default_rng([number, seed])

        def chance(days, noise):
            rates = self.rates * random.lognormal(0, noise, len(self.ids))
            return np.clip(-np.expm1(-rates * days), 1e-6, 1 - 1e-6)

        return pl.concat(
            pl.DataFrame(
                {
                    "feeder_id": self.ids,
                    "horizon_days": days,
                    "rank": 1,
                    "probability": chance(days, 0.05),
                    "p_occ": np.where(random.random(len(self.ids)) < 0.1, np.nan, chance(days, 1)),
                    "p_gmm": chance(days, 0.05) / 3,
                    "p_history": chance(days, 0.5).round(2).clip(0.01, 0.99),
                    "p_boosted": np.nan,
                    "occ_raw": random.random(len(self.ids)),
                    "gmm_raw": (chance(days, 1) * 4 - 0.2).clip(0, 1),
                    "expected_faults": self.rates * days,
                    "expected_faults_ordinary": self.rates * days * 0.9,
                    "failure_rate_per_year": self.rates * 365,
                    "flags": "{}",
                }
            )
            for days in self.settings.forecast.horizons_days
        ).fill_nan(None)

    def publish(self, numbers, *, is_live=False, seed=0, card=None, edit=None):
        with (
            attempt(Job(self.database, self.settings), "score", day(0)) as run_id,
            self.database.transaction() as connection,
        ):
            model = TrainedModel(PlainModel(card or {}, {}), card or {}, day(0), "", {})
            model_id, _ = save_model(connection, model, self.settings, run_id)
            for number in numbers:
                rows = self.forecasts(number, seed)
                rows = (edit(rows, day(number)) if edit else rows).cast({pl.Float64: pl.Float32})
                result = SlotResult(day(number), model_id, "own", {}, {"forecast": rows})
                publish(connection, result, self.settings, run_id, is_live=is_live, restate=True)
            runs.finish(connection, run_id)

    def evaluated(self, numbers):
        self.publish(numbers)
        evaluate(self.job)
        return self

    def forget(self):
        """All that evaluation has stored, so that the next starts from scratch."""
        tables = (f"gridjob_store.{t}" for t in ("evaluation", "period_sums", "evaluated_inputs"))
        query(self.database, f"TRUNCATE {', '.join(tables)} CASCADE")

    def results(self):
        rows = query(
            self.database,
            """
            SELECT as_of, to_jsonb(r) - 'evaluation_id' FROM gridjob_store.evaluation
            JOIN gridjob_store.evaluation_row r USING (evaluation_id)
            ORDER BY as_of, horizon_days, model, segment
            """,
        )
        assert rows
        return rows

    def add_fault(self, feeder, at, recorded=None, cause=None):
        query(
            self.database,
            "INSERT INTO grid.fault (feeder_id, occurred_at, recorded_at, cause) "
            "VALUES (%s, %s, %s, %s)",
            [self.ids[feeder], day(at), recorded and day(recorded), cause],
        )

    def row(self, number, horizon=7, model="published", segment="all", view="calibration_report"):
        rows = query(
            self.database,
            f"SELECT * FROM gridjob.{view} "
            "WHERE (as_of, horizon_days, model, segment) = (%s, %s, %s, %s)",
            [day(number), horizon, model, segment],
        )
        return rows[0] if view == "calibration_report" else rows

    def judged(self, number, horizon=7, column="probability", where="true"):
        """Probabilities, outcomes and slots of the closed forecasts, worked out in plain SQL."""
        rows = query(
            self.database,
            f"""
            SELECT {column}::float8, EXISTS (
                SELECT FROM grid.fault x WHERE x.feeder_id = f.feeder_id AND cause IS NULL
                AND occurred_at >= as_of AND occurred_at < as_of + %(span)s
                AND (recorded_at IS NULL OR recorded_at <= %(now)s + interval '2h')), as_of
            FROM gridjob_store.forecast f JOIN gridjob_store.slot USING (slot_id)
            JOIN grid.feeder USING (feeder_id)
            WHERE is_current AND horizon_days = %(days)s AND as_of + %(span)s <= %(now)s
              AND {column} IS NOT NULL AND {where}
            """,
            {"span": timedelta(days=horizon), "days": horizon, "now": day(number)},
        )
        return tuple(map(np.array, zip(*rows, strict=True)))
