"""Messages of the wire contract, generated from infeed.proto."""
