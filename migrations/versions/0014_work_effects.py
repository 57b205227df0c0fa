"""The view model_card gains work_effects. Views are replaced after each migration."""

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    pass
