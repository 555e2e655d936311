"""Reads from a stored check what a later one needs to recognise masked pages."""

from pathlib import Path

from webstudy.studies.links.checking.masking import EarlierSite, PageAnswer
from webstudy.studies.links.store import LinkStore


def last_complete_site(folder: Path) -> EarlierSite:
    """Reads the check that a rerun has set aside in this folder, if there is one."""
    if not (folder / LinkStore.format.file_name).exists():
        return EarlierSite()
    with LinkStore.open(folder, write=False) as store, store.transaction():
        return stored_site(store)


def stored_site(store: LinkStore) -> EarlierSite:
    """A store of format 1 has no fingerprints, so all its pages get the same."""
    rows = store.db.execute("""
        SELECT urls.url, coalesce(fingerprint, '?') FROM resources JOIN urls ON id = resources.url
        WHERE role = 'file' AND iif(fingerprint IS NULL, anchors IS NOT NULL, fingerprint != '')
    """)
    return EarlierSite(store.fact("url"), store.fact("start") or "", dict(rows))


def stored_answers(store: LinkStore) -> dict[str, PageAnswer]:
    rows = store.db.execute("""
        SELECT own.url, status, coalesce(target.url, ''), coalesce(fingerprint, '') FROM resources
        JOIN urls AS own ON own.id = resources.url LEFT JOIN urls AS target ON target.id = location
    """)
    return {url: PageAnswer._make(answer) for url, *answer in rows}
