"""Weather forecasts."""

from alembic import op
from sqlalchemy import text

from gridjob.errors import JobError

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    # Loaders and [sources] may name what a user made, so only the user can rename it.
    if op.get_bind().scalar(text("SELECT to_regclass('grid.weather_forecast') IS NOT NULL")):
        raise JobError(
            "Nothing was migrated: gridjob now needs the name grid.weather_forecast, which one of "
            "your tables has. Run ALTER TABLE grid.weather_forecast RENAME TO own_forecast, change "
            "whatever names it, and migrate again. [sources.weather_forecast] can then read it."
        )
    op.execute("""
        CREATE TABLE grid.weather_forecast (
            weather_area text NOT NULL,
            issued_at timestamptz NOT NULL,
            valid_at timestamptz NOT NULL,
            recorded_at timestamptz
        );
        CREATE INDEX weather_forecast_by_time ON grid.weather_forecast (issued_at);
    """)
