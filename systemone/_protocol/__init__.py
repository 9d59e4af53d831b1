"""The wire protocol as pure functions: from a state to request bytes, and from reply bytes to answers or an error."""
