"""The view model_card gains weather. Views are replaced after each migration."""

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    pass
