"""A store's blocks as a part of an export. They are keyed hashes, so the export includes their keys."""

from typing import Annotated

from pydantic import BaseModel, Field

from memonaut.core.errors import log
from memonaut.memory.storage.block_table import BlockRow
from memonaut.memory.storage.blocklist import MAX_TEXT_LENGTH, BlockKind, Blocklist
from memonaut.memory.storage.rolling_hash import TAG_BITS
from memonaut.memory.storage.tables import Tables

MAX_KEYS = 64
Hex256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class ExportedBlock(BaseModel):
    """A `BlockRow` with the constraints that an import checks."""

    digest: Hex256
    kind: BlockKind
    length: int = Field(ge=0, le=MAX_TEXT_LENGTH)
    tag: int = Field(ge=0, lt=2**TAG_BITS)
    request: str = Field(pattern=r"^[0-9a-f]{1,32}$")
    time: str = Field(pattern=r"^[0-9T:.+-]{1,40}$")


class ExportedBlocks(BaseModel):
    """The `blocklist` member of an export's manifest."""

    keys: list[Hex256] = Field([], max_length=MAX_KEYS)
    blocks: list[ExportedBlock] = []
    forgotten: list[Hex256] = []  # the digests of episode ids that no checkpoint may have been trained on


def export_blocks(tables: Tables) -> ExportedBlocks:
    """Return the blocks in `tables`. The keys are included only if there is a digest that needs them."""
    blocks = [ExportedBlock(**row._asdict()) for row in tables.blocks.list_rows()]
    forgotten = tables.blocks.list_forgotten_digests()
    keys = [key.hex() for key in tables.blocks.list_keys()] if blocks or forgotten else []
    return ExportedBlocks(keys=keys, blocks=blocks, forgotten=forgotten)


def import_blocks(tables: Tables, exported: ExportedBlocks) -> int:
    """Add the `exported` blocks of requests that are new to `tables`, and return their count. Nothing is deleted."""
    if not exported.keys:
        return 0
    keys = list(map(bytes.fromhex, exported.keys))
    hasher = Blocklist(keys[0], other_keys=keys[1:])
    stored_ids_by_digest = {
        digest: header.id
        for header in tables.headers.iterate_headers()
        for digest in hasher.compute_digests("episode", header.id)
    }
    for digest in stored_ids_by_digest.keys() & exported.forgotten:
        episode_id = stored_ids_by_digest[digest]
        log.warning("Episode %s was forgotten in the exported store, and is kept in this one.", episode_id)
    with tables.database.begin_transaction():
        logged_request_ids = tables.audit.get_request_ids()
        rows = [
            BlockRow(**block.model_dump())
            for block in exported.blocks
            if block.request not in logged_request_ids
            and block.digest not in stored_ids_by_digest
            and (block.kind != "text" or block.length)
        ]
        tables.blocks.insert_keys(keys)
        tables.blocks.insert_rows(rows)
        tables.blocks.insert_forgotten_digests(set(exported.forgotten) - stored_ids_by_digest.keys())
        tables.audit.append_entry("import", requests=sorted({row.request for row in rows}), blocks=len(rows))
    tables.audit.write_head()
    return len(rows)
