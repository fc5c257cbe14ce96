"""The hub's own tables, beside those of DBOS. A change here needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("started", sa.Double, nullable=False, index=True),
    sa.Column("busy", sa.Boolean, nullable=False, index=True),
    sa.Column("body", sa.Text, nullable=False),
)
steps = sa.Table(
    "steps",
    metadata,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)
trace = sa.Table(
    "trace",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("run", sa.Text, nullable=False, index=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)
events = sa.Table(
    "events",
    metadata,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("conversation", sa.Text, nullable=False),
    sa.Column("seq", sa.Integer, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.UniqueConstraint("conversation", "seq", name="uq_events_conversation_seq"),
    sa.Index("ix_events_run_type", "run", "type"),
)
spools = sa.Table(
    "spools",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("stored", sa.BigInteger, nullable=False),
)
shells = sa.Table(
    "shells",
    metadata,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)
credentials = sa.Table(
    "credentials",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.UniqueConstraint("name", "role", name="uq_credentials_name_role"),
)
machines = sa.Table(
    "machines",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("own", sa.Boolean, nullable=False),
    sa.Column("offer", sa.Text, nullable=False),
)
placements = sa.Table(
    "placements",
    metadata,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)
bundles = sa.Table(
    "bundles",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("run", sa.Text, nullable=False, index=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("manifest", sa.Text, nullable=False),
)
bundle_parts = sa.Table(
    "bundle_parts",
    metadata,
    sa.Column("run", sa.Text, primary_key=True),
    sa.Column("bundle", sa.Text, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)
hubs = sa.Table(
    "hubs",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("public", sa.Boolean, nullable=False),
    sa.Column("term", sa.BigInteger, nullable=False),
)
