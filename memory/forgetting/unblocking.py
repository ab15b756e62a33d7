"""Lifts blocks, so that a forgotten text, site or episode can be stored again."""

from contextlib import suppress
from urllib.parse import unquote

from memonaut.core.errors import InputError, StoreError
from memonaut.memory.forgetting.plan_builder import parse_site_name
from memonaut.memory.forgetting.planner import list_nested_stores
from memonaut.memory.storage.blocklist import normalize_text
from memonaut.memory.storage.store import Store


def lift_blocks(
    store: Store, request_id: str | None = None, *, text: str | None = None, site: str | None = None
) -> int:
    """Lift the blocks of `request_id`, or the block on `text` or `site`, in `store` and its nested stores.

    Return the number lifted in `store`. Nothing deleted is restored. Raises `InputError` unless exactly one of the
    three is given and it is blocked.
    """
    if sum(value is not None for value in (request_id, text, site)) != 1:
        raise InputError("Give a block's id, --text or --site. `memonaut memory blocks` lists the ids.")
    count = _delete_blocks(store, request_id, text, site)
    if not count:
        raise InputError(f"{request_id or site or 'That text'} is not blocked. `memonaut memory blocks` lists what is.")
    for directory in list_nested_stores(store):
        with suppress(StoreError), Store(directory) as nested_store:
            _delete_blocks(nested_store, request_id, text, site)
    return count


def _delete_blocks(store: Store, request_id: str | None, text: str | None, site: str | None) -> int:
    tables = store.tables
    if site:
        digests = store.get_blocklist().compute_digests("site", parse_site_name(site))
    else:
        digests = store.get_blocklist().compute_digests("text", normalize_text(unquote(text or "")))
    with tables.database.begin_transaction():
        count = tables.blocks.delete_rows(request_id, digests)
        if not count:
            return 0
        tables.audit.append_entry("unblock", request=request_id, blocks=count)
    tables.audit.write_head()
    return count
