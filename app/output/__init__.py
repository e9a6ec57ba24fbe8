"""This package has what commands show and write: terminal text, tables, figures and videos."""
