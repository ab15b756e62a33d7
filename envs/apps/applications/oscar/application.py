"""Oscar's login and state."""

from typing import override

from memonaut.envs.apps.applications.oscar import dashboard_templates, order_templates, storefront_templates
from memonaut.envs.apps.applications.oscar.navigation import submit_login
from memonaut.envs.apps.django_project import USER_QUERY, DjangoProject
from memonaut.envs.apps.navigator import Navigator
from memonaut.envs.tasks import Script

QUERIES = {
    "products": """
        SELECT id, title, upc, slug, is_public, is_discountable, structure, parent_id, product_class_id,
            coalesce(meta_title, '') AS meta_title, coalesce(meta_description, '') AS meta_description, description
        FROM catalogue_product
    """,
    "stock": """
        SELECT id, product_id, partner_id, partner_sku, price_currency, printf('%.2f', price) AS price, num_in_stock,
            low_stock_threshold
        FROM partner_stockrecord
    """,
    "product_categories": "SELECT * FROM catalogue_productcategory",
    "recommendations": "SELECT * FROM catalogue_productrecommendation",
    "product_types": "SELECT * FROM catalogue_productclass",
    "attributes": "SELECT * FROM catalogue_productattribute",
    "options": "SELECT * FROM catalogue_option",
    "option_groups": "SELECT * FROM catalogue_attributeoptiongroup",
    "categories": "SELECT id, name, slug, description, is_public, depth FROM catalogue_category",
    "partners": "SELECT id, name FROM partner_partner",
    "partner_users": "SELECT * FROM partner_partner_users",
    "partner_addresses": "SELECT * FROM partner_partneraddress",
    "users": USER_QUERY,
    "addresses": "SELECT * FROM address_useraddress",
    "orders": "SELECT id, number, status, user_id, printf('%.2f', total_incl_tax) AS total FROM order_order",
    "order_lines": "SELECT id, order_id, product_id, quantity, status FROM order_line",
    "order_notes": "SELECT id, order_id, message FROM order_ordernote WHERE note_type != 'System'",
    "basket_lines": """
        SELECT line.id, product_id, quantity, status
        FROM basket_line line JOIN basket_basket basket ON basket.id = basket_id
    """,
    "wish_lists": "SELECT id, name, visibility FROM wishlists_wishlist",
    "wish_list_lines": "SELECT * FROM wishlists_line",
    "reviews": "SELECT id, product_id, title, body, score, status, total_votes FROM reviews_productreview",
    "ranges": "SELECT id, name, description, is_public, includes_all_products FROM offer_range",
    "range_products": "SELECT * FROM offer_rangeproduct",
    "range_categories": "SELECT * FROM offer_range_included_categories",
    "range_excluded_categories": "SELECT * FROM offer_range_excluded_categories",
    "offers": "SELECT id, name, status FROM offer_conditionaloffer",
    "vouchers": "SELECT id, name, code FROM voucher_voucher",
    "pages": "SELECT id, title, url, content FROM django_flatpage",
}


class OscarApplication(DjangoProject):
    """The storefront and the dashboard of django-oscar."""

    name = "oscar"
    version = "4.2.1"
    home_path = "/dashboard/"
    queries = QUERIES
    templates = (*storefront_templates.TEMPLATES, *dashboard_templates.TEMPLATES, *order_templates.TEMPLATES)

    @override
    def log_in(self, navigator: Navigator) -> Script:
        yield from submit_login(navigator)
