"""This package applies inputs: `dispatch` passes each one to the handler registered for it."""
