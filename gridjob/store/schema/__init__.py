"""The declared tables. Alembic compares migrations with them; running jobs never load them."""
