"""The views fault_pattern and feeder_pattern gain name. Views are replaced after each migration."""

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    pass
