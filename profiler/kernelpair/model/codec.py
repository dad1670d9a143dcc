"""The JSON converter for data that one release both writes and reads. Stored data uses `store.schema`."""

from cattrs.preconf.json import make_converter

converter = make_converter(omit_if_default=True)
