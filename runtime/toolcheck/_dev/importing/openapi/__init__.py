"""An OpenAPI 3 document as contracts: one for each operation, and one shared file."""

from .operations import import_openapi, is_openapi, title_of

__all__ = ["import_openapi", "is_openapi", "title_of"]
