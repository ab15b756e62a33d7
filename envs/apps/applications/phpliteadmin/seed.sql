-- The database of a fictional coffee wholesaler.
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, city TEXT NOT NULL, phone TEXT NOT NULL);
CREATE TABLE employees (id INTEGER PRIMARY KEY, name TEXT NOT NULL, department TEXT NOT NULL, extension INTEGER NOT NULL);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER NOT NULL, sku TEXT NOT NULL, quantity INTEGER NOT NULL);
CREATE TABLE products (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, sku TEXT NOT NULL, category TEXT NOT NULL, price REAL NOT NULL,
    stock INTEGER NOT NULL
);
CREATE TABLE suppliers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, country TEXT NOT NULL, phone TEXT NOT NULL);

INSERT INTO customers (name, city, phone) VALUES
    ('Alpine Bakery', 'Denver', '555-0130'),
    ('Bluebird Cafe', 'Portland', '555-0138'),
    ('Bluebird Catering', 'Austin', '555-0113'),
    ('Copper Kettle', 'Boston', '555-0192'),
    ('Daily Grind', 'Seattle', '555-0150'),
    ('Elm Street Diner', 'Chicago', '555-0161'),
    ('Fig and Olive', 'Austin', '555-0119'),
    ('Golden Crust', 'Denver', '555-0111'),
    ('Harvest Table', 'Madison', '555-0108'),
    ('Ivy Tea House', 'Boston', '555-0102'),
    ('Juniper Bistro', 'Portland', '555-0151'),
    ('Kite Hill Hotel', 'Seattle', '555-0170'),
    ('Lakeside Grill', 'Chicago', '555-0137'),
    ('Maple Pantry', 'Madison', '555-0107'),
    ('North Star Deli', 'Denver', '555-0128'),
    ('Orchard Inn', 'Boston', '555-0166'),
    ('Pier Nine Coffee', 'Seattle', '555-0168'),
    ('Quince Kitchen', 'Austin', '555-0146'),
    ('Riverbend Market', 'Portland', '555-0135'),
    ('Saffron Lounge', 'Chicago', '555-0122'),
    ('Tall Pines Lodge', 'Madison', '555-0197'),
    ('Union Roasters', 'Denver', '555-0133');

INSERT INTO employees (name, department, extension) VALUES
    ('Alice Moreau', 'Sales', 2338),
    ('Ben Adeyemi', 'Warehouse', 2412),
    ('Carla Ruiz', 'Finance', 2365),
    ('Dev Patel', 'Sales', 2144),
    ('Elena Petrova', 'Support', 2183),
    ('Frank Olsen', 'Warehouse', 2147),
    ('Grace Kim', 'Finance', 2573),
    ('Hugo Martins', 'Support', 2741),
    ('Ines Haddad', 'Sales', 2387),
    ('Jonas Weber', 'Warehouse', 2631);

INSERT INTO products (name, sku, category, price, stock) VALUES
    ('Espresso Beans', 'COF-2463', 'Coffee', 18.75, 303),
    ('Decaf Espresso Beans', 'COF-9972', 'Coffee', 19.45, 361),
    ('Cold Brew Blend', 'COF-5919', 'Coffee', 16.75, 271),
    ('Breakfast Roast', 'COF-1118', 'Coffee', 14.95, 388),
    ('Earl Grey', 'TEA-5783', 'Tea', 9.75, 205),
    ('Jasmine Pearls', 'TEA-6107', 'Tea', 22.45, 104),
    ('Peppermint Leaves', 'TEA-9329', 'Tea', 7.75, 374),
    ('Vanilla Syrup', 'SYR-4196', 'Syrups', 8.25, 130),
    ('Hazelnut Syrup', 'SYR-7782', 'Syrups', 10.25, 64),
    ('Caramel Sauce', 'SYR-7942', 'Syrups', 11.45, 241),
    ('Paper Cups', 'SUP-5721', 'Supplies', 5.75, 133),
    ('Paper Filters', 'SUP-8062', 'Supplies', 4.45, 355),
    ('Milk Frother', 'EQU-8395', 'Equipment', 39.25, 353),
    ('Burr Grinder', 'EQU-3643', 'Equipment', 129.75, 255);

INSERT INTO orders (id, customer_id, sku, quantity) VALUES
    (5001, 6, 'TEA-5783', 31),
    (5002, 1, 'COF-2463', 24),
    (5003, 3, 'TEA-5783', 49),
    (5004, 22, 'TEA-6107', 3),
    (5005, 11, 'TEA-5783', 22),
    (5006, 5, 'EQU-8395', 43),
    (5007, 14, 'EQU-3643', 57),
    (5008, 20, 'SUP-5721', 54),
    (5009, 3, 'TEA-5783', 41),
    (5010, 7, 'SYR-4196', 20),
    (5011, 5, 'TEA-5783', 26),
    (5012, 20, 'COF-5919', 23),
    (5013, 19, 'COF-2463', 25),
    (5014, 2, 'SYR-4196', 12),
    (5015, 12, 'EQU-8395', 53),
    (5016, 12, 'TEA-5783', 38),
    (5017, 4, 'SYR-4196', 15),
    (5018, 14, 'COF-1118', 9),
    (5019, 2, 'COF-2463', 5),
    (5020, 6, 'SYR-7942', 45),
    (5021, 5, 'SYR-7942', 4),
    (5022, 18, 'SYR-4196', 39),
    (5023, 8, 'TEA-6107', 4),
    (5024, 4, 'EQU-3643', 35);

INSERT INTO suppliers (name, country, phone) VALUES
    ('Andes Growers', 'Peru', '555-0127'),
    ('Ceylon Leaf', 'Sri Lanka', '555-0103'),
    ('Dolce Aroma', 'Italy', '555-0178'),
    ('Nordic Paper', 'Finland', '555-0134'),
    ('Rhein Metallwaren', 'Germany', '555-0124'),
    ('Sidama Union', 'Ethiopia', '555-0121'),
    ('Uji Gardens', 'Japan', '555-0139');
