"""This package applies inputs. `dispatch` finds each one's handler in the other modules."""
