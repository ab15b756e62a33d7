"""The task templates of phpLiteAdmin."""

from memonaut.envs.apps.applications.phpliteadmin import reading_templates, writing_templates

TEMPLATES = (
    reading_templates.log_in,
    reading_templates.open_table_structure,
    reading_templates.filter_rows,
    reading_templates.sort_rows,
    reading_templates.open_second_page,
    reading_templates.get_cell_value,
    reading_templates.get_missing_cell_value,
    reading_templates.get_order_value,
    reading_templates.count_rows,
    writing_templates.insert_customer,
    writing_templates.edit_row,
    writing_templates.delete_row,
    writing_templates.delete_missing_row,
    writing_templates.empty_table,
    writing_templates.insert_order,
    writing_templates.copy_supplier_phone,
)
