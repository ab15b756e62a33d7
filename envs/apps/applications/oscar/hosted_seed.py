"""Seed data for Oscar: an outdoor shop's catalogue, customers, orders and reviews."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from django.contrib.auth.models import User
from django.contrib.flatpages.models import FlatPage
from django.core.management import call_command
from django.utils.text import slugify
from oscar.apps.address.models import Country
from oscar.apps.basket.models import Basket
from oscar.apps.catalogue.categories import create_from_breadcrumbs
from oscar.apps.catalogue.models import Product, ProductClass
from oscar.apps.catalogue.reviews.models import ProductReview
from oscar.apps.checkout.calculators import OrderTotalCalculator
from oscar.apps.offer.models import Range
from oscar.apps.order.utils import OrderCreator
from oscar.apps.partner.models import Partner
from oscar.apps.partner.strategy import Default
from oscar.apps.shipping.methods import Free

FIRST_ORDER_DATE = datetime(2026, 3, 2, 9, 30, tzinfo=UTC)
PRODUCTS = (  # title, category, price, stock count
    ("Alpine Dome Tent", "Camping", "189.00", 34),
    ("Alpine Tunnel Tent", "Camping", "249.50", 27),
    ("Down Sleeping Bag", "Camping", "134.95", 52),
    ("Folding Camp Chair", "Camping", "28.75", 88),
    ("Titanium Cooking Pot", "Cooking", "42.20", 63),
    ("Compact Gas Stove", "Cooking", "36.40", 71),
    ("Steel Water Bottle", "Cooking", "17.99", 140),
    ("Insulated Water Flask", "Cooking", "24.60", 96),
    ("Merino Hiking Socks", "Clothing", "14.25", 210),
    ("Waterproof Rain Jacket", "Clothing", "119.90", 45),
    ("Fleece Trail Jacket", "Clothing", "64.80", 58),
    ("Carbon Hiking Poles", "Accessories", "79.35", 39),
    ("Rechargeable Head Torch", "Accessories", "31.15", 77),
    ("Pocket Compass", "Accessories", "12.45", 124),
)
SUPPLIERS = ("Northwind Outfitters", "Summit Supply")
UNUSED_PARTNERS = ("Granite Peak Trading", "Lakeside Wholesale", "Lakeside Logistics", "Redwood Imports")
CUSTOMERS = (
    ("Nora", "Keller", "nora.k@example.org"),
    ("Omar", "Haddad", "ohaddad@example.com"),
    ("Ines", "Duarte", "ines88@example.net"),
    ("Felix", "Brandt", "f.brandt@example.org"),
    ("Mei", "Tanaka", "mei.t@example.com"),
    ("Ruth", "Adeyemi", "ruth.a@example.net"),
)
ORDER_STATUSES = ("Complete", "Complete", "Cancelled", *["Being processed"] * 3, *["Pending"] * 4)
REVIEWS = (  # title, score
    ("Stayed dry in a storm", 5),
    ("Heavier than expected", 3),
    ("Warm down to freezing", 4),
    ("Broke after one trip", 1),
    ("Light and easy to clean", 5),
    ("Slow to boil", 2),
)
PAGES = ("About Us", "Delivery Information", "Privacy Policy", "Returns Policy", "Size Guide")
RANGES = ("Clearance", "Gift Ideas", "Summer Essentials", "Winter Essentials")


def create_products():
    """Return the new products, each with a category and a stock record."""
    product_class = ProductClass.objects.create(name="Equipment")
    suppliers = [Partner.objects.create(name=name) for name in SUPPLIERS]
    products = []
    for index, (title, category, price, stock_count) in enumerate(PRODUCTS):
        upc = str(50_412_000 + 7919 * (index + 1))
        product = Product.objects.create(title=title, upc=upc, product_class=product_class)
        product.categories.add(create_from_breadcrumbs(category))
        product.stockrecords.create(
            partner=suppliers[index % len(suppliers)],
            partner_sku=f"SKU-{1200 + 37 * index}",
            price=Decimal(price),
            num_in_stock=stock_count,
        )
        products.append(product)
    return products


def create_order(index, status, customer, product):
    """Place the order with the position `index`, for one to three units of `product`."""
    basket = Basket.objects.create(owner=customer)
    basket.strategy = Default()
    basket.add_product(product, 1 + index % 3)
    shipping_method = Free()
    shipping_charge = shipping_method.calculate(basket)
    OrderCreator().place_order(
        basket=basket,
        total=OrderTotalCalculator().calculate(basket, shipping_charge),
        shipping_method=shipping_method,
        shipping_charge=shipping_charge,
        user=customer,
        order_number=str(100_231 + 13 * index),
        status=status,
        date_placed=FIRST_ORDER_DATE + timedelta(days=3 * index),
    )
    basket.submit()


def create_records(administrator):
    """Create all seed records."""
    Country.objects.create(iso_3166_1_a2="GB", printable_name="United Kingdom", is_shipping_country=True)
    products = create_products()
    customers = [
        User.objects.create_user(first_name.lower(), email, first_name=first_name, last_name=last_name)
        for first_name, last_name, email in CUSTOMERS
    ]
    for index, status in enumerate(ORDER_STATUSES):
        create_order(index, status, customers[index % len(customers)], products[index * 3 % len(products)])
    for (title, score), customer, product in zip(REVIEWS, customers, products, strict=False):
        ProductReview.objects.create(product=product, user=customer, title=title, score=score, body=f"{title}.")
    for name in UNUSED_PARTNERS:
        Partner.objects.create(name=name)
    for title in PAGES:
        page = FlatPage.objects.create(title=title, url=f"/{slugify(title)}/", content=f"<p>{title} for our shop.</p>")
        page.sites.add(1)
    for name in RANGES:
        Range.objects.create(name=name)
    call_command("rebuild_index", interactive=False)
