"""Row-level security: PostgreSQL itself keeps each transaction to one organisation's rows."""

SETTING = "okaeri.organisation"
EVERY_ORGANISATION = 0


def isolating(table: str, column: str = "organisation_id") -> list[str]:
    """How a migration protects a table. Without the setting, a query on it fails."""
    own = f"(SELECT current_setting('{SETTING}')::integer) IN ({EVERY_ORGANISATION}, {column})"
    # The planner takes "<>" to keep nearly every row. Expecting few, it would scan whole tables.
    own = f"({own})::integer <> 0"
    return [
        f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        f"CREATE POLICY own_organisation ON {table} USING ({own})",
    ]
