"""Records and incidents."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, DateTime, Float, Integer, Text

revision = "0001"
down_revision = None

_Id = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "records",
        Column("id", _Id, primary_key=True),
        Column("reference", Text, nullable=False, index=True),
        Column("time", DateTime, nullable=False, index=True),
        Column("action", Text, nullable=False),
        Column("category", Text),
        Column("score", Float),
        Column("reason", Text, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("cause", Text),
        Column("policy", Text, nullable=False),
        Column("user", Text, nullable=False),
        Column("identified_by", Text, nullable=False),
        Column("groups", JSON, nullable=False),
        Column("client", Text, nullable=False),
        Column("method", Text, nullable=False),
        Column("host", Text, nullable=False),
        Column("url", Text, nullable=False),
        Column("title", Text, nullable=False),
        Column("findings", JSON, nullable=False),
        Column("versions", JSON, nullable=False),
    )

    op.create_table(
        "incidents",
        Column("id", _Id, primary_key=True),
        Column("time", DateTime, nullable=False, index=True),
        Column("kind", Text, nullable=False),
        Column("client", Text, nullable=False),
        Column("subject", Text, nullable=False),
        Column("count", Integer, nullable=False),
    )
