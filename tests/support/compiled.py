"""Compiles each statement, route and template once for all the tests of a process, as a server does for its requests.

Every test has a database and an application of its own, and would otherwise spend half its time compiling.
"""

from contextlib import contextmanager

import pytest
from flask import Flask
from jinja2 import BytecodeCache
from sqlalchemy.util import LRUCache
from werkzeug.routing import Rule

_builders, _templates = {}, {}


class _Statements:
    """SQLAlchemy's key starts with the dialect object, which is new with each engine. Here its name stands for it."""

    def __init__(self):
        self._compiled = LRUCache(3000)

    def get(self, key):
        return self._compiled.get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        self._compiled[key[0].name, *key[1:]] = compiled


class _Rule(Rule):
    def _compile_builder(self, append_unknown=True):
        key = (self.rule, repr(self.defaults), append_unknown)
        if key not in _builders:
            _builders[key] = super()._compile_builder(append_unknown)
        return _builders[key]


class _Templates(BytecodeCache):
    def load_bytecode(self, bucket):
        bucket.code = _templates.get((bucket.key, bucket.checksum))

    def dump_bytecode(self, bucket):
        _templates[bucket.key, bucket.checksum] = bucket.code


_statements = _Statements()


def share_statements(database):
    database.engine.update_execution_options(compiled_cache=_statements)


@contextmanager
def shared_routes_and_templates():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Flask, "url_rule_class", _Rule)
        patch.setattr(Flask, "jinja_options", {"bytecode_cache": _Templates()})
        yield
