"""forecast_reason gains is_baseline, and feature_importance topic.

Views are replaced after each migration.
"""

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    pass
