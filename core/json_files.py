# MOVED
from .files import JsonSyntaxError, parse_json, wrap, unwrap, json_text, read_document, check_version  # noqa
