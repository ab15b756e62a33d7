"""The queries that read MediaWiki's state. Its schema stores text as BLOB, hence the casts."""

ARTICLE_NAMESPACE = 0
TALK_NAMESPACE = 1
USER_NAMESPACE = 2
STATE_QUERIES = {
    "pages": """
        SELECT page_id AS id, page_namespace AS namespace, replace(CAST(page_title AS TEXT), '_', ' ') AS title,
            CAST(old_text AS TEXT) AS text, CAST(comment_text AS TEXT) AS summary
        FROM page
        JOIN slots ON slot_revision_id = page_latest
        JOIN content ON content_id = slot_content_id
        JOIN text ON old_id = CAST(substr(CAST(content_address AS TEXT), length('tt:') + 1) AS INTEGER)
        JOIN revision_comment_temp ON revcomment_rev = page_latest
        JOIN comment ON comment_id = revcomment_comment_id
    """,
    "deletions": """
        SELECT log_id AS id, CAST(log_action AS TEXT) AS action,
            replace(CAST(log_title AS TEXT), '_', ' ') AS title, CAST(comment_text AS TEXT) AS reason
        FROM logging JOIN comment ON comment_id = log_comment_id
        WHERE CAST(log_type AS TEXT) = 'delete'
    """,
    "protections": """
        SELECT pr_id AS id, pr_page AS page_id, CAST(pr_type AS TEXT) AS action, CAST(pr_level AS TEXT) AS level,
            CAST(pr_expiry AS TEXT) AS expiry, pr_cascade AS cascades
        FROM page_restrictions
    """,
    "protected_titles": "SELECT pt_namespace || ':' || pt_title AS title, pt_create_perm FROM protected_titles",
    # A talk page, in an odd namespace, is always watched with its subject page.
    "watchlist": """
        SELECT wl_user || ':' || wl_namespace || ':' || wl_title AS key, wl_namespace AS namespace,
            replace(CAST(wl_title AS TEXT), '_', ' ') AS title
        FROM watchlist WHERE wl_namespace % 2 = 0
    """,
    "users": """
        SELECT user_id AS id, CAST(user_name AS TEXT) AS name, CAST(user_real_name AS TEXT) AS real_name,
            CAST(user_password AS TEXT) AS password_hash
        FROM user
    """,
    "groups": "SELECT ug_user || ':' || ug_group AS key, ug_expiry FROM user_groups",
    "blocks": "SELECT ipb_id AS id, CAST(ipb_address AS TEXT) AS target, ipb_expiry FROM ipblocks",
    "bot_passwords": "SELECT bp_user || ':' || bp_app_id AS key, bp_grants FROM bot_passwords",
    "change_tags": "SELECT ctd_name AS name FROM change_tag_def WHERE ctd_user_defined",
    # Viewing the watchlist or the recent changes stores the excluded properties.
    "preferences": """
        SELECT up_user || ':' || up_property AS key, CAST(up_property AS TEXT) AS name, CAST(up_value AS TEXT) AS value
        FROM user_properties WHERE name NOT LIKE 'rcfilters-%' AND name != 'watchlisttoken'
    """,
}
